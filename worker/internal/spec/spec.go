// Package spec translates a request's flavor and image into what plug-ins
// read: demand, traits, canonical image properties and guest hardware.
package spec

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
)

// Builder translates requests under one configuration.
type Builder struct{}

// New reads the settings that translation depends on.
func New(plugin.Settings) (*Builder, error) { return &Builder{}, nil }

// translation is a RequestSpec in the making. Its Demand may still hold zeros and repeats.
type translation struct{ *plugin.RequestSpec }

// Build fills in all that follows from the request alone, and changes nothing
// in it. An error makes the request invalid, and names the field.
func (b *Builder) Build(r *messages.Request) (*plugin.RequestSpec, error) {
	t := translation{&plugin.RequestSpec{Request: r}}
	if err := t.readImage(); err != nil {
		return nil, err
	}
	if err := visit(r.Flavor.ExtraSpecs, t.readExtraSpec); err != nil {
		return nil, err
	}
	if err := t.readFeatures(); err != nil {
		return nil, err
	}
	if err := t.finishDemand(); err != nil {
		return nil, err
	}
	t.RequiredTraits, t.ForbiddenTraits = distinct(t.RequiredTraits), distinct(t.ForbiddenTraits)
	return t.RequestSpec, nil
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
