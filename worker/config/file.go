package config

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knadh/koanf/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 4 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readFile lists a file's assignments by line, and reports what is wrong with its syntax.
func (l *loader) readFile(path string) []assignment {
	data, err := readText(path)
	if err != nil {
		if pathError := new(fs.PathError); errors.As(err, &pathError) {
			err = pathError.Err
		}
		l.fail(place{Source: cmp.Or(path, `""`)}, "cannot be read: %v", err)
		return nil
	}
	l.lines[path] = strings.Split(string(data), "\n")
	var found []assignment
	switch strings.ToLower(filepath.Ext(path)) {
	case ".toml":
		found = l.readTree(path, data, tomlFormat)
	case ".yaml", ".yml":
		found = l.readTree(path, data, yamlFormat)
	default:
		found = l.readOslo(path, data)
	}
	slices.SortStableFunc(found, func(a, b assignment) int {
		return cmp.Or(a.At.Line-b.At.Line, strings.Compare(a.Section, b.Section), strings.Compare(a.Name, b.Name))
	})
	return found
}

// readText returns UTF-8 with no BOM, in lines that end in LF.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxFileBytes:
		return nil, errors.New("it is larger than 4 MiB")
	case bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("it is not text; save it as UTF-8")
	}
	return []byte(lineEnds.Replace(string(data))), nil
}

// parse returns the tree of maps that a koanf parser makes of a file.
func parse(data []byte, parser koanf.Parser) (map[string]any, error) {
	k := koanf.New(flat)
	if err := k.Load(content(data), parser); err != nil {
		return nil, err
	}
	return k.Raw(), nil
}

// content is a koanf.Provider of a file that has been read.
type content []byte

func (c content) ReadBytes() ([]byte, error)  { return c, nil }
func (content) Read() (map[string]any, error) { return nil, errors.ErrUnsupported }
