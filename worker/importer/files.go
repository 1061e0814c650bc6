package importer

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// Read joins the exports in files and folders, given in any order. "-" is standard
// input. An argument NAME=FILE says which resource provider a Placement answer describes.
func Read(args []string, options Options) (*Fleet, error) {
	in := NewInventory(options)
	for _, arg := range args {
		owner, path := cutOwner(arg)
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			err := withFile(file, func(text io.Reader) error { return in.Add(Source{Name: file, Provider: owner}, text) })
			// A folder may well hold a nova.conf or an earlier scenario, but a broken export is still an error.
			if errors.Is(err, sheet.ErrUnknown) && file != path {
				in.Note("files were skipped that are no exports (give one by its name to learn why)", file)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return in.Fleet()
}

// filesAt lists the files in a folder and below it, by name and without the hidden ones. Any other path stands for itself.
func filesAt(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Opening the file gives the error.
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if hidden := name != "." && (entry.Name()[0] == '.' || entry.Name() == "__MACOSX"); hidden && entry.IsDir() {
			return fs.SkipDir
		} else if info, err := os.Stat(filepath.Join(path, name)); !hidden && (err != nil || info.Mode().IsRegular()) {
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the folder %s holds no files", path)
	}
	return files, err
}

// withFile opens a file for as long as read takes, and unpacks it if its name ends in .gz.
func withFile(path string, read func(io.Reader) error) error {
	if path == "-" {
		return read(os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if !strings.HasSuffix(path, ".gz") {
		return read(file)
	}
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return read(unpacked)
}

// cutOwner splits an argument NAME=FILE, unless a file of that whole name exists.
func cutOwner(arg string) (owner, path string) {
	if _, err := os.Stat(arg); err != nil && strings.Contains(arg, "=") {
		owner, path, _ = strings.Cut(arg, "=")
		return owner, path
	}
	return "", arg
}

// Flavor reads one flavor from a file, by its name or id.
func Flavor(path, name string) (flavor messages.Flavor, err error) {
	err = withFile(path, func(text io.Reader) error {
		flavor, err = findFlavor(path, text, name)
		return err
	})
	return flavor, err
}

// Flavors reads all the flavors of a file, in its order.
func Flavors(path string) (flavors []messages.Flavor, err error) {
	err = withFile(path, func(text io.Reader) error {
		flavors, err = readFlavors(path, text)
		return err
	})
	return flavors, err
}

// WouldOverwrite says whether writing a scenario to out would destroy an export that Read takes from args.
// An earlier scenario in a folder of exports may be replaced.
func WouldOverwrite(out string, args []string) bool {
	target, _ := os.Stat(out)
	isScenario := strings.HasSuffix(strings.TrimSuffix(out, ".gz"), ".jsonl")
	for _, arg := range args {
		_, path := cutOwner(arg)
		files, _ := filesAt(path) // Read reports the error
		for _, file := range files {
			export, _ := os.Stat(file)
			if os.SameFile(export, target) && (file == path || !isScenario) {
				return true
			}
		}
	}
	return false
}
