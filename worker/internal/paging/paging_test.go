package paging

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

func TestPagesFitTheirMessageAndHoldEachRowOnce(t *testing.T) {
	const maxBytes = 16 << 10
	var all []messages.HostRow
	for i := range 300 {
		all = append(all, messages.HostRow{Host: fmt.Sprintf("h%03d", i), Node: strings.Repeat("\x01", i*7%255)})
	}
	for _, encoding := range []messages.Encoding{messages.JSON, messages.MessagePack} {
		for _, limit := range []int64{0, 1, 7} {
			page := Page[messages.HostRow]{
				Limit: limit, Encoding: encoding, MaxBytes: maxBytes, Cursor: HostCursor,
				Reply: func(rows []messages.HostRow, next string) any { return messages.HostsReply{Hosts: rows, Next: next} },
			}
			for rest := all; len(rest) > 0; {
				reply := page.Cut(rest).(messages.HostsReply)
				count := len(reply.Hosts)
				if count == 0 || count > Limit(limit) || page.size(reply) > maxBytes || !slices.Equal(reply.Hosts, rest[:count]) {
					t.Fatalf("with the limit %d, a page has %d rows in %d bytes", limit, count, page.size(reply))
				}
				rest = rest[count:]
				if (reply.Next == "") != (len(rest) == 0) {
					t.Fatalf("with %d rows left, the cursor is %q", len(rest), reply.Next)
				}
			}
		}
	}
}
