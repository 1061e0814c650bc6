// Package admin does an operator's jobs through a client: it looks up the names that people
// type, lists hosts and instances, and changes aggregates, services and descriptions.
// The protocol answers a mistyped name with success, so each job checks its names first.
package admin

import (
	"iter"
	"slices"
	"sync"

	"github.com/novasched/novasched/messages/client"
)

// Admin works on one deployment, or on a router.
type Admin struct {
	Client *client.Client
	// Warnings gets the Admin's own warnings. The client must add those of its replies.
	Warnings *Warnings
}

// Warnings keeps each distinct warning once. It is safe for concurrent use.
type Warnings struct {
	// Show, unless nil, is told of each new warning.
	Show func(text string)

	mu    sync.Mutex
	texts []string
}

// Add notes a warning, unless it is known.
func (w *Warnings) Add(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.Contains(w.texts, text) {
		return
	}
	w.texts = append(w.texts, text)
	if w.Show != nil {
		w.Show(text)
	}
}

// List returns the warnings so far.
func (w *Warnings) List() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.texts)
}

// Collect returns all the rows of a listing. The list is never nil, so that JSON shows no rows as [].
func Collect[Row any](rows iter.Seq2[Row, error]) ([]Row, error) {
	all := []Row{}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}
