package terminal

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/worker/view"
)

// CheckPagePath finds the common mistakes in the value of --html before long work, not after it. played is the file that is read, if any.
func CheckPagePath(page, played string) error {
	if page == "-" || page == "" {
		return Usagef("--html needs a file's name; standard output holds the summary")
	}
	if folder, err := os.Stat(filepath.Dir(page)); err != nil || !folder.IsDir() {
		return fmt.Errorf("--html %s: there is no folder %s", page, filepath.Dir(page))
	}
	if existing, err := os.Stat(page); err == nil {
		if existing.IsDir() {
			return fmt.Errorf("--html %s is a folder, not a file", page)
		}
		if input, err := os.Stat(played); err == nil && os.SameFile(existing, input) {
			return Usagef("--html %s would overwrite the file that is played", page)
		}
	}
	return nil
}

// SavePage writes the page of --html, and says so. If the page cannot be drawn, an older file is left alone.
// A new file is for its owner alone, since a page names the instances of every project.
func SavePage(command *cobra.Command, path string, draw func(io.Writer) error) error {
	var page bytes.Buffer
	if err := draw(&page); err != nil {
		return err
	}
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		return err
	}
	fmt.Fprintf(command.ErrOrStderr(), "Wrote %s.\n", view.Safe(path))
	return nil
}
