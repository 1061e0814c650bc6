package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/novasched/novasched/messages"
)

// Event words what an event is about, without its kind and time.
func Event(e *messages.Event) string {
	switch e.Kind {
	case messages.EventReservationShort:
		return fmt.Sprintf("%s is short by %d", e.Reservation, e.Short)
	case messages.EventReservationWhole:
		return e.Reservation + " is made up again"
	}
	var details []string
	if e.Name != "" {
		details = append(details, "server "+e.Name)
	}
	if size := EventSize(e); size != "" {
		details = append(details, size)
	}
	if e.ProjectID != "" {
		details = append(details, "project "+e.ProjectID)
	}
	if e.RequestID != "" {
		details = append(details, "request "+e.RequestID)
	}
	subject := NodeName(e.Host, e.Node)
	if e.Kind == messages.EventRefused {
		cause := "lack of hosts"
		if e.Seq == 0 { // no worker has decided it
			cause = "the OpenStack bridge"
		}
		subject = strings.TrimSpace(e.InstanceUUID + " by " + cmp.Or(e.Filter, cause))
	} else if e.InstanceUUID != "" {
		subject = e.InstanceUUID + " on " + subject
	}
	if e.Kind != messages.EventRefused && e.Reason != "" {
		details = append(details, strings.ReplaceAll(e.Reason, "_", " "))
	}
	if len(details) == 0 {
		return subject
	}
	return subject + " (" + strings.Join(details, "; ") + ")"
}

// EventSize is Size for the instance of an event.
func EventSize(e *messages.Event) string {
	return Size(&messages.Request{Flavor: messages.Flavor{Name: e.Flavor, VCPUs: e.VCPUs, MemoryMB: e.MemoryMB}})
}
