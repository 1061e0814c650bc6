package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// headBytes is how much of a file decides between UTF-8 and Windows-1252.
	headBytes = 4 << 20
	// pieceBytes is the size of the pieces in which a longer line is passed on. JSON is often one line.
	pieceBytes = 32 << 10
)

// terminalCodes matches the colours and cursor movements in a saved terminal session.
var terminalCodes = regexp.MustCompile(`\x1b\[[\d;?]*[A-Za-z]|\x1b\][^\a]*\a`)

// lines is a file as UTF-8 text whose lines end in "\n". Every parser reads from it, and
// none takes more than a line at a time, so that the next one can go on where it stopped.
type lines struct {
	scanner *bufio.Scanner
	// ahead holds the lines that were looked at but not yet taken.
	ahead []string
	// number is the line last taken from, and midLine says that its end is still to come.
	number  int
	midLine bool
	err     error
}

// newLines undoes the encodings that Windows and spreadsheets save.
func newLines(file io.Reader) (*lines, error) {
	head, err := io.ReadAll(io.LimitReader(file, headBytes))
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")) {
		return nil, fmt.Errorf("a workbook or an archive is %w; save the sheet as CSV", ErrUnknown)
	}
	decoder := encoding.UTF8Validator
	if _, _, err := decoder.Transform(head, head, len(head) < headBytes); errors.Is(err, encoding.ErrInvalidUTF8) {
		decoder = charmap.Windows1252.NewDecoder()
	}
	scanner := bufio.NewScanner(transform.NewReader(io.MultiReader(bytes.NewReader(head), file), unicode.BOMOverride(decoder)))
	scanner.Split(splitLine)
	return &lines{scanner: scanner}, nil
}

// splitLine ends a line at "\n", "\r\n", "\r" or the "\r\r\n" of a file that was converted twice.
func splitLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 && len(data) > 0 && (atEOF || len(data) >= pieceBytes):
		return len(data), data, nil
	case end < 0 || !atEOF && len(data)-end < len("\r\r\n") && data[len(data)-1] == '\r':
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\r\n")):
		advance = end + 3
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		advance = end + 2
	default:
		advance = end + 1
	}
	data[end] = '\n'
	return advance, data[:end+1], nil
}

// peek returns a line that is still to come, with its line end, or "" past the end of the file.
func (l *lines) peek(at int) string {
	for len(l.ahead) <= at {
		if l.err != nil || !l.scanner.Scan() {
			l.noteError(l.scanner.Err())
			return ""
		}
		line := strings.ReplaceAll(l.scanner.Text(), "\ufeff", "")
		if strings.Contains(line, "\x1b") {
			line = terminalCodes.ReplaceAllString(line, "")
		}
		if strings.Contains(line, "\x00") {
			l.noteError(fmt.Errorf("it has a NUL byte, so it is not text and %w; save it in UTF-8, or in UTF-16 with a byte-order mark", ErrUnknown))
		} else if line != "" {
			l.ahead = append(l.ahead, line)
		}
	}
	return l.ahead[at]
}

func (l *lines) noteError(err error) {
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = fmt.Errorf("line %d is not UTF-8, though the lines above it are; save the file in UTF-8", l.number+len(l.ahead))
	}
	if l.err == nil {
		l.err = err
	}
}

// take returns at most so many bytes of one line.
func (l *lines) take(most int) string {
	piece := l.peek(0)
	switch {
	case piece == "":
		return ""
	case len(piece) > most:
		l.ahead[0] = piece[most:]
		piece = piece[:most]
	default:
		l.ahead = l.ahead[1:]
	}
	if !l.midLine {
		l.number++
	}
	l.midLine = !strings.HasSuffix(piece, "\n")
	return piece
}

// next returns a whole line, however long it is.
func (l *lines) next() string {
	pieces := []string{l.take(pieceBytes)}
	for l.midLine && l.peek(0) != "" {
		pieces = append(pieces, l.take(pieceBytes))
	}
	return strings.Join(pieces, "")
}

// unread puts back the part of the last line that a parser had no use for.
func (l *lines) unread(rest string) {
	if rest != "" {
		l.ahead = append([]string{rest}, l.ahead...)
		l.midLine = true
	}
}

// Read serves the JSON and CSV parsers.
func (l *lines) Read(buffer []byte) (int, error) {
	if l.peek(0) == "" {
		return 0, io.EOF
	}
	return copy(buffer, l.take(len(buffer))), nil
}
