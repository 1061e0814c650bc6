package faults

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/novasched/novasched/messages"
)

// ledger is what callers were told. A claim enters after its reply and leaves
// before its release is sent, so at every moment the scheduler must hold it too.
type ledger struct {
	mu     sync.Mutex
	claims map[string]claim // by instance
	used   map[string]int64 // by host
	total  int              // claims ever acknowledged
}

type claim struct {
	request, host string
	group         *messages.InstanceGroup
}

func newLedger() *ledger { return &ledger{claims: map[string]claim{}, used: map[string]int64{}} }

// enter says which promise a placement breaks, if any.
func (l *ledger) enter(request messages.Request, selections []messages.Selection) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(selections) != len(request.InstanceUUIDs) {
		return fmt.Errorf("%s got %d of %d instances", request.RequestID, len(selections), len(request.InstanceUUIDs))
	}
	var errs []error
	for _, s := range selections {
		l.used[s.Host]++
		if l.used[s.Host] > slotsPerHost {
			errs = append(errs, fmt.Errorf("%s is overbooked by %s", s.Host, s.InstanceUUID))
		}
		if group := request.InstanceGroup; group != nil {
			for other, c := range l.claims {
				if c.group != nil && c.group.UUID == group.UUID && (c.host == s.Host) != (group.Policy == messages.Affinity) {
					errs = append(errs, fmt.Errorf("%s on %s and %s on %s break %s", s.InstanceUUID, s.Host, other, c.host, group.Policy))
				}
			}
		}
		l.claims[s.InstanceUUID] = claim{request.RequestID, s.Host, request.InstanceGroup}
		if group := request.InstanceGroup; group != nil && group.Rules != nil && l.inRack(group.UUID, rackOf(s.Host)) > group.Rules.MaxServerPerDomain {
			errs = append(errs, fmt.Errorf("%s is one too many in %s", s.InstanceUUID, rackOf(s.Host)))
		}
		l.total++
	}
	return errors.Join(errs...)
}

func rackOf(host string) string {
	rack, _, _ := strings.Cut(host, ".")
	return rack
}

func (l *ledger) inRack(group, rack string) (members int64) {
	for _, c := range l.claims {
		if c.group != nil && c.group.UUID == group && rackOf(c.host) == rack {
			members++
		}
	}
	return members
}

func (l *ledger) remove(instances ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, instance := range instances {
		l.used[l.claims[instance].host]--
		delete(l.claims, instance)
	}
}

func (l *ledger) clone() *ledger {
	return &ledger{claims: maps.Clone(l.claims), used: maps.Clone(l.used)}
}

// compare demands that the listings hold exactly the ledger's claims.
func (l *ledger) compare(claims []messages.ClaimRow, nodes []messages.HostRow) error {
	var errs []error
	missing := maps.Clone(l.claims)
	for _, row := range claims {
		if told, found := missing[row.InstanceUUID]; !found {
			errs = append(errs, fmt.Errorf("%s has a claim that no caller was told of", row.InstanceUUID))
		} else if told.host != row.Host || told.request != row.RequestID {
			errs = append(errs, fmt.Errorf("%s moved from %s to %s", row.InstanceUUID, told.host, row.Host))
		}
		delete(missing, row.InstanceUUID)
	}
	if len(missing) > 0 {
		errs = append(errs, fmt.Errorf("acknowledged claims were lost: %v", slices.Sorted(maps.Keys(missing))))
	}
	if len(nodes) != hosts {
		errs = append(errs, fmt.Errorf("%d of %d hosts are left", len(nodes), hosts))
	}
	for _, row := range nodes {
		if row.VCPUsUsed != l.used[row.Host] {
			errs = append(errs, fmt.Errorf("%s uses %d vCPUs for %d claims", row.Host, row.VCPUsUsed, l.used[row.Host]))
		}
	}
	return errors.Join(errs...)
}

func TestTheLedgerCatchesEachBrokenPromise(t *testing.T) {
	place := func(l *ledger, id, host string, policy messages.Policy) error {
		return l.enter(newRequest(id, 1, "g", policy), []messages.Selection{{InstanceUUID: id + "/0", Host: host}})
	}
	for want, breach := range map[string]func(*ledger) error{
		"is overbooked": func(l *ledger) (err error) {
			for i := range slotsPerHost {
				err = place(l, fmt.Sprint(i), "a", "")
			}
			return err
		},
		"break affinity":      func(l *ledger) error { return place(l, "second", "b", messages.Affinity) },
		"break anti-affinity": func(l *ledger) error { return place(l, "second", "a", messages.AntiAffinity) },
		"one too many in a": func(l *ledger) error {
			request := newRequest("second", 1, "g", messages.AntiAffinity)
			request.InstanceGroup.Rules = &messages.GroupRules{SpreadBy: "rack", MaxServerPerDomain: 1}
			return l.enter(request, []messages.Selection{{InstanceUUID: "second/0", Host: "a.other"}})
		},
		"got 0 of 2":         func(l *ledger) error { return l.enter(newRequest("pair", 2, "", ""), nil) },
		"were lost":          func(l *ledger) error { return l.compare(nil, nil) },
		"no caller was told": func(l *ledger) error { return l.compare([]messages.ClaimRow{{InstanceUUID: "stray"}}, nil) },
		"moved from a to b": func(l *ledger) error {
			return l.compare([]messages.ClaimRow{{InstanceUUID: "first/0", Host: "b"}}, nil)
		},
		"2 vCPUs for 1": func(l *ledger) error { return l.compare(nil, []messages.HostRow{{Host: "a", VCPUsUsed: 2}}) },
	} {
		l := newLedger()
		if err := errors.Join(place(l, "first", "a", messages.Affinity), breach(l)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
