package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"
)

// firstPatience replaces patience until every domain has answered once, since there are no earlier answers to use.
const firstPatience = 30 * time.Second

var errDomainsUnknown = errors.New("libvirtd has not yet said what all its domains are; one of them may be locked by a hook")

// domainFollower keeps the last that libvirtd said of each domain.
type domainFollower struct {
	byUUID map[virt.UUID]*followed
	// listing is the call for the list of domains, until its answer has been used.
	listing *call[[]virt.Domain]
	lane    lane
	// isComplete says that a list has come, and an answer for each domain in it.
	isComplete bool
}

type followed struct {
	handle virt.Domain
	// last is nil until the domain has answered. failure is why it could not be read the last time, if so.
	last    *domain
	failure error
	// asking is the call about the domain, until its answer has been used.
	asking *call[*domain]
	// hadEvent and isStale both make the next call read the domain's definition.
	hadEvent, isStale bool
}

func newDomainFollower() domainFollower {
	// With the listing and a call about the host, these make the five calls that a connection may have.
	return domainFollower{byUUID: map[virt.UUID]*followed{}, lane: newLane(3)}
}

// read brings the domains up to date, as far as they answer in time.
//
// While one domain is locked, libvirtd gives no list, and a call about that domain would keep others from
// being created. Then only the domains that events have named are asked, which includes each one that arrives or ends.
func (f *domainFollower) read(ctx context.Context, conn *virt.Libvirt, named map[virt.UUID]virt.Domain, d depth) error {
	limit := patience
	if !f.isComplete {
		limit = firstPatience
	}
	isListed, err := f.list(ctx, conn, limit)
	if err != nil {
		return fmt.Errorf("cannot list the domains: %w", err)
	}
	for _, handle := range named {
		f.follow(handle).hadEvent = true
	}
	f.takeAnswers()
	calls := newRound()
	for _, one := range f.byUUID {
		one.isStale = one.isStale || d == everything
		if one.asking == nil && (isListed || one.hadEvent) {
			f.ask(calls, conn, one)
		}
	}
	calls.wait(ctx, limit)
	f.takeAnswers()
	if !conn.IsConnected() {
		return virt.ErrInterrupted
	}
	f.isComplete = f.isComplete || isListed && f.haveAllAnswered()
	if !f.isComplete {
		return cmp.Or(ctx.Err(), errDomainsUnknown)
	}
	return nil
}

// list follows each domain that libvirtd lists, and says whether a list has come. A list
// may be old when it comes, so a domain is dropped only when a call about it finds it gone.
func (f *domainFollower) list(ctx context.Context, conn *virt.Libvirt, limit time.Duration) (bool, error) {
	if f.listing == nil {
		calls := newRound()
		f.listing = start(calls, newLane(1), func() ([]virt.Domain, error) {
			handles, _, err := conn.ConnectListAllDomains(1, virt.ConnectListDomainsActive|virt.ConnectListDomainsInactive)
			return handles, err
		})
		calls.wait(ctx, limit)
	}
	if !f.listing.hasEnded() {
		return false, nil
	}
	answer := f.listing
	f.listing = nil
	for _, handle := range answer.value {
		f.follow(handle)
	}
	return true, answer.err
}

func (f *domainFollower) follow(handle virt.Domain) *followed {
	if f.byUUID[handle.UUID] == nil {
		f.byUUID[handle.UUID] = new(followed)
	}
	one := f.byUUID[handle.UUID]
	one.handle = handle
	return one
}

func (f *domainFollower) ask(calls *round, conn *virt.Libvirt, one *followed) {
	handle := one.handle
	last := one.last
	if one.hadEvent || one.isStale || one.failure != nil {
		last = nil
	}
	one.hadEvent = false
	one.isStale = false
	one.asking = start(calls, f.lane, func() (*domain, error) { return readDomain(conn, handle, last) })
}

func (f *domainFollower) takeAnswers() {
	for uuid, one := range f.byUUID {
		if !one.asking.hasEnded() {
			continue
		}
		answer := one.asking
		one.asking = nil
		one.failure = answer.err
		switch {
		case answer.err == nil:
			one.last = answer.value
		case virt.IsNotFound(answer.err) && !one.hadEvent:
			delete(f.byUUID, uuid)
		}
	}
}

func (f *domainFollower) haveAllAnswered() bool {
	for _, one := range f.byUUID {
		if one.last == nil && one.failure == nil {
			return false
		}
	}
	return true
}

// all returns the last answer of each domain, in order of UUID.
func (f *domainFollower) all() []*domain {
	var domains []*domain
	for _, one := range f.byUUID {
		if one.last != nil {
			domains = append(domains, one.last)
		}
	}
	slices.SortFunc(domains, func(a, b *domain) int { return cmp.Compare(a.UUID, b.UUID) })
	return domains
}

func (f *domainFollower) warnings() []string {
	var warnings []string
	for _, one := range f.byUUID {
		if one.failure != nil && !virt.IsNotFound(one.failure) {
			warnings = append(warnings, fmt.Sprintf("the domain %s cannot be read, and counts as it last did: %v", one.handle.Name, one.failure))
		}
	}
	slices.Sort(warnings)
	return warnings
}
