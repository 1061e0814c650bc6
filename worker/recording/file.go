package recording

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// No payload of the protocol comes near this, however it is escaped.
const maxLineBytes = 32 << 20

// file can be read several times, and is the same each time, even while it is being written.
type file struct {
	*os.File
	name     string
	size     int64
	modified time.Time
}

// openFile opens a path, or standard input for "-". A pipe is copied to a temporary file.
func openFile(path string) (*file, error) {
	if path == "-" {
		return spool("standard input", copyFrom(os.Stdin))
	}
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := in.Stat()
	if err == nil && info.Mode().IsRegular() {
		return &file{in, path, info.Size(), info.ModTime()}, nil
	}
	defer func() { _ = in.Close() }()
	if err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder, not a file", path)
	}
	return spool(path, copyFrom(in))
}

func copyFrom(in io.Reader) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.Copy(out, in)
		return err
	}
}

// spool returns a temporary file that vanishes when it is closed.
func spool(name string, fill func(io.Writer) error) (*file, error) {
	temp, err := os.CreateTemp("", "novasched-replay-")
	if err != nil {
		return nil, err
	}
	err = os.Remove(temp.Name())
	if err == nil {
		err = fill(temp)
	}
	size, seekErr := temp.Seek(0, io.SeekEnd)
	if err != nil || seekErr != nil {
		return nil, errors.Join(err, seekErr, temp.Close())
	}
	return &file{temp, name, size, time.Now()}, nil
}

// ErrCut ends a file whose writer did not finish.
var ErrCut = errors.New("the file is cut off")

// scanner yields the lines that are neither blank nor comments.
type scanner struct {
	file  *file
	raw   *io.SectionReader
	lines *bufio.Scanner
	// number is that of the last line, and unended says that no newline followed it.
	number  int
	unended bool
}

func (f *file) scan() *scanner {
	s := &scanner{file: f, raw: io.NewSectionReader(f, 0, f.size)}
	s.lines = bufio.NewScanner(decompress(bufio.NewReaderSize(s.raw, 64<<10)))
	s.lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	s.lines.Split(s.cutLine)
	return s
}

// cutLine ends a line at a lone carriage return too, or a comment would swallow the lines after it.
func (s *scanner) cutLine(data []byte, atEOF bool) (int, []byte, error) {
	advance, text, err := bufio.ScanLines(data, atEOF)
	if at := bytes.IndexByte(text, '\r'); at >= 0 && at < len(text)-1 {
		advance, text = at+1, text[:at]
	}
	s.unended = advance > 0 && advance == len(text)
	return advance, text, err
}

// decompress undoes gzip, and the UTF-16 that PowerShell writes.
func decompress(in *bufio.Reader) io.Reader {
	switch magic, _ := in.Peek(2); string(magic) {
	case "\x1f\x8b":
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return failedReader{err}
		}
		return unzipped
	case "\xff\xfe", "\xfe\xff":
		return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	}
	return in
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// next returns a line, in memory that the next call reuses; or io.EOF, ErrCut or a failure.
func (s *scanner) next() ([]byte, error) {
	for s.lines.Scan() {
		s.number++
		text := bytes.TrimSpace(bytes.TrimPrefix(s.lines.Bytes(), []byte("\ufeff")))
		if s.unended {
			// A crash leaves zeros where data was not yet written; old Windows tools end with Ctrl-Z.
			text = bytes.TrimRight(text, "\x00\x1a")
		}
		if len(text) > 0 && text[0] != '#' {
			return text, nil
		}
	}
	switch err := s.lines.Err(); {
	case err == nil:
		return nil, io.EOF
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, ErrCut
	case errors.Is(err, bufio.ErrTooLong):
		return nil, s.file.errorAt(s.number+1, fmt.Errorf("it is longer than %d MiB", maxLineBytes>>20))
	default:
		return nil, s.file.errorAt(s.number+1, err)
	}
}

// progress is the share of the file that was read, from 0 to 1.
func (s *scanner) progress() float64 {
	offset, _ := s.raw.Seek(0, io.SeekCurrent)
	return float64(offset) / float64(max(1, s.file.size))
}

func (f *file) errorAt(line int, err error) error {
	return &LineError{File: f.name, Line: line, Err: err}
}

// LineError says what is wrong with a line of a file.
type LineError struct {
	File string
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("%s, line %d: %v", e.File, e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }
