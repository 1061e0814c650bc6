package inventory

import (
	"os"
	"strings"

	"github.com/novasched/novasched/cmd/internal/inventory/nova"
	"github.com/novasched/novasched/messages"
)

// Read joins the exports in files, given in any order. An argument NAME=FILE
// says which resource provider a Placement answer describes.
func Read(args []string, options nova.Options) (*nova.Fleet, error) {
	in := nova.NewInventory(options)
	for _, arg := range args {
		owner, path := cutOwner(arg)
		if err := addFile(in, nova.Source{Name: path, Provider: owner}); err != nil {
			return nil, err
		}
	}
	return in.Fleet()
}

func addFile(in *nova.Inventory, source nova.Source) error {
	file, err := os.Open(source.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	return in.Add(source, file)
}

func cutOwner(arg string) (owner, path string) {
	if _, err := os.Stat(arg); err != nil && strings.Contains(arg, "=") {
		owner, path, _ = strings.Cut(arg, "=")
		return owner, path
	}
	return "", arg
}

// Flavor reads one flavor from a file, as nova.Flavor does.
func Flavor(path, name string) (messages.Flavor, error) {
	file, err := os.Open(path)
	if err != nil {
		return messages.Flavor{}, err
	}
	defer file.Close()
	return nova.Flavor(path, file, name)
}
