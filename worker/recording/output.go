package recording

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// Output is a file that is being written, gzipped if its name ends in .gz. The file is created at
// the first write, so that a command which fails before it has anything to write leaves an older file alone.
type Output struct {
	path string
	mode fs.FileMode

	// to is the zipper, or else the file.
	to     io.Writer
	file   *os.File
	zipper *gzip.Writer
}

// Create returns an output whose file, if it is new, gets these permissions.
func Create(path string, mode fs.FileMode) *Output { return &Output{path: path, mode: mode} }

func (o *Output) Write(data []byte) (int, error) {
	if o.file == nil {
		if err := o.open(); err != nil {
			return 0, err
		}
	}
	return o.to.Write(data)
}

func (o *Output) open() error {
	file, err := os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, o.mode)
	if err != nil {
		return err
	}
	o.file = file
	o.to = file
	if strings.HasSuffix(strings.ToLower(o.path), ".gz") {
		o.zipper = gzip.NewWriter(file)
		o.to = o.zipper
	}
	return nil
}

// Flush makes all that was written readable.
func (o *Output) Flush() error {
	if o.zipper == nil {
		return nil
	}
	return o.zipper.Flush()
}

// Close ends the file, if there is one.
func (o *Output) Close() error {
	var err error
	if o.zipper != nil {
		err = o.zipper.Close()
	}
	if o.file != nil {
		err = errors.Join(err, o.file.Close())
	}
	return err
}
