package terminal

import (
	"fmt"
	"io"
)

// Listing is a table that keeps only its first rows, and counts the others.
type Listing struct {
	table       *Table
	rows, limit int
}

// NewListing returns a listing of at most limit rows, which is the value of --limit. With 0 it keeps all.
func NewListing(limit int, header ...string) *Listing {
	return &Listing{table: NewTable(header...), limit: limit}
}

// Add counts a row, and asks for its cells if it is kept.
func (l *Listing) Add(cells func() []any) {
	l.rows++
	if l.limit == 0 || l.rows <= l.limit {
		l.table.Add(cells()...)
	}
}

// Write prints the rows and an empty line, or nothing if there are no rows.
func (l *Listing) Write(out io.Writer) {
	if l.rows == 0 {
		return
	}
	fmt.Fprint(out, l.table)
	if l.limit > 0 && l.rows > l.limit {
		fmt.Fprintf(out, "... and %d more; --limit 0 lists all\n", l.rows-l.limit)
	}
	fmt.Fprintln(out)
}
