package report

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/novasched/novasched/cmd/internal/terminal"
)

// CheckPath finds the common mistakes in the value of --html before long work, not after it. played is the file that is read, if any.
func CheckPath(page, played string) error {
	if page == "-" || page == "" {
		return terminal.Usagef("--html needs a file's name; standard output holds the summary")
	}
	if folder, err := os.Stat(filepath.Dir(page)); err != nil || !folder.IsDir() {
		return fmt.Errorf("--html %s: there is no folder %s", page, filepath.Dir(page))
	}
	if existing, err := os.Stat(page); err == nil {
		if existing.IsDir() {
			return fmt.Errorf("--html %s is a folder, not a file", page)
		}
		if input, err := os.Stat(played); err == nil && os.SameFile(existing, input) {
			return terminal.Usagef("--html %s would overwrite the file that is played", page)
		}
	}
	return nil
}
