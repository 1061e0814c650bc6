package config

import (
	"fmt"
	"os"
)

// CheckRereadable refuses a file that gives its content only once, such as a pipe.
// Read again, it would be empty, and every option would fall back to its default.
func (s Sources) CheckRereadable() error {
	for _, name := range s.Files {
		if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() && !info.IsDir() && name != os.DevNull {
			return fmt.Errorf("%s is no plain file, so it cannot be read again", name)
		}
	}
	return nil
}
