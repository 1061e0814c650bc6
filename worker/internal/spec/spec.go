// Package spec translates a request's flavor and image into what plug-ins
// read: demand, traits, canonical image properties and guest hardware.
package spec

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/guest"
)

// Builder translates requests under one configuration.
type Builder struct {
	guests      *guest.Reader
	release     plugin.Release
	defaultZone string
}

// New reads the settings that translation depends on.
func New(settings plugin.Settings) (*Builder, error) {
	guests, err := guest.New(settings)
	if err != nil {
		return nil, err
	}
	return &Builder{guests: guests, release: settings.NovaRelease(), defaultZone: settings.ScheduleZone()}, nil
}

// WithDefaultZone returns the request, or a copy of it in the zone of default_schedule_zone.
// As in Nova, that is for new instances that name no zone: a move is not pulled into it.
func (b *Builder) WithDefaultZone(r *messages.Request, fleet plugin.Fleet) *messages.Request {
	placed := func(id string) bool { return len(fleet.HostsOf(id)) > 0 }
	// A retry follows a failed build, so its instance is still new although a claim on it may stand.
	if b.defaultZone == "" || r.AvailabilityZone != "" || r.Retry == nil && slices.ContainsFunc(r.InstanceUUIDs, placed) {
		return r
	}
	zoned := *r
	zoned.AvailabilityZone = b.defaultZone
	return &zoned
}

// translation is a RequestSpec in the making. Its Demand may still hold zeros and repeats.
type translation struct {
	*plugin.RequestSpec
	release plugin.Release
}

// Build fills in all that follows from the request alone, and changes nothing
// in it. An error makes the request invalid, and names the field.
func (b *Builder) Build(r *messages.Request) (*plugin.RequestSpec, error) {
	t := translation{&plugin.RequestSpec{Request: r}, b.release}
	if err := t.readImage(); err != nil {
		return nil, err
	}
	if err := visit(r.Flavor.ExtraSpecs, t.readExtraSpec); err != nil {
		return nil, err
	}
	if err := t.readFeatures(); err != nil {
		return nil, err
	}
	if err := t.readHardware(b.guests); err != nil {
		return nil, err
	}
	if err := t.finishDemand(); err != nil {
		return nil, err
	}
	t.RequiredTraits, t.ForbiddenTraits = distinct(t.RequiredTraits), distinct(t.ForbiddenTraits)
	return t.RequestSpec, nil
}

func (t translation) readHardware(guests *guest.Reader) error {
	wants, err := guests.Read(&t.Flavor, t.ImageProperties, t.PCIRequests...)
	if err != nil {
		return err
	}
	t.Guest = wants.Guest
	t.RequiredTraits = append(t.RequiredTraits, wants.RequiredTraits...)
	t.ForbiddenTraits = append(t.ForbiddenTraits, wants.ForbiddenTraits...)
	if wants.Pinned {
		t.setDemand(state.VCPU, wants.VCPU)
		t.setDemand(state.PCPU, wants.PCPU)
	}
	return nil
}

// visit returns the error of the least key, so that a replay finds the same one.
func visit(m map[string]string, read func(key, value string) error) (first error) {
	var firstKey string
	for key, value := range m {
		if first != nil && key > firstKey {
			continue
		}
		if err := read(key, value); err != nil {
			first, firstKey = err, key
		}
	}
	return first
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
