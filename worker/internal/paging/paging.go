// Package paging cuts a listing into pages, in the same way for a worker and for a router.
package paging

import (
	"cmp"

	"github.com/novasched/novasched/messages"
)

const (
	defaultRows = 1000
	mostRows    = 10_000
	// MostUnreported bounds the hosts without a node that the first page of hosts names.
	MostUnreported = 100
)

// Limit is how many rows a page may have if its query asks for so many. Asking for 0 gives the default.
func Limit(asked int64) int { return int(min(cmp.Or(asked, defaultRows), mostRows)) }

// HostCursor is what a listing of hosts is sorted by. A host's name holds no space, so a space can end it.
func HostCursor(row messages.HostRow) string { return row.Host + " " + row.Node }

// Page says how rows become a reply.
type Page[Row any] struct {
	// Limit is the one that the query asks for.
	Limit int64
	// Encoding and MaxBytes are those of the message that the reply must fit.
	Encoding messages.Encoding
	MaxBytes int
	// Cursor gives the text after which the next page begins, if this row is the last of its page.
	Cursor func(Row) string
	// Reply makes the message. next is "" if the page has all the rows.
	Reply func(rows []Row, next string) any
}

// Cut returns the reply with the first rows, as many as the limit allows and the
// message holds, but at least one. It encodes only one row more than it returns.
func (p Page[Row]) Cut(rows []Row) any {
	// JSON may write each byte of a cursor's two names as six, and MessagePack a list's length in five.
	const cursorBytes = 6*2*messages.MaxNameBytes + 64
	room := p.MaxBytes - p.size(p.Reply(rows[:0], "")) - cursorBytes
	count := 0
	for count < min(len(rows), Limit(p.Limit)) {
		room -= p.size(&rows[count]) + len(",")
		if room < 0 && count > 0 {
			break
		}
		count++
	}
	if count == len(rows) {
		return p.Reply(rows, "")
	}
	return p.Reply(rows[:count], p.Cursor(rows[count-1]))
}

func (p Page[Row]) size(value any) int {
	payload, _ := p.Encoding.Marshal(value) // sending the reply reports the error
	return len(payload)
}
