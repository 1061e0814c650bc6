package view

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// requestField puts the values that were typed for one field into a request. There is at least one.
type requestField func(r *messages.Request, texts []string) error

// requestFields has the fields of a RequestForm. Each row says how the text is read, and where the value goes.
var requestFields = map[string]requestField{
	"vcpus":      field(wholeNumber(0), func(r *messages.Request, n int64) { r.Flavor.VCPUs = n }),
	"ram":        field(amountOf(megabyte), func(r *messages.Request, n int64) { r.Flavor.MemoryMB = n }),
	"disk":       field(amountOf(gigabyte), func(r *messages.Request, n int64) { r.Flavor.RootGB = n }),
	"ephemeral":  field(amountOf(gigabyte), func(r *messages.Request, n int64) { r.Flavor.EphemeralGB = n }),
	"swap":       field(amountOf(megabyte), func(r *messages.Request, n int64) { r.Flavor.SwapMB = n }),
	"flavor":     field(oneText, func(r *messages.Request, name string) { r.Flavor.Name = name }),
	"extra-spec": field(pairs, func(r *messages.Request, p KeyValues) { overlay(&r.Flavor.ExtraSpecs, p.Map()) }),

	"count":            field(instanceCount, func(r *messages.Request, n int64) { r.NumInstances = n }),
	"id":               field(allTexts, func(r *messages.Request, ids []string) { r.InstanceUUIDs = ids }),
	"request-id":       field(oneText, func(r *messages.Request, id string) { r.RequestID = id }),
	"resize":           field(yesOrNo, func(r *messages.Request, on bool) { r.Resize = on }),
	"project":          field(oneText, func(r *messages.Request, id string) { r.ProjectID = id }),
	"boot-from-volume": field(yesOrNo, func(r *messages.Request, on bool) { r.IsBFV = on }),

	"image":          field(oneText, func(r *messages.Request, id string) { ownCopy(&r.Image).ID = id }),
	"disk-format":    field(oneText, func(r *messages.Request, format string) { ownCopy(&r.Image).DiskFormat = format }),
	"image-property": field(pairs, func(r *messages.Request, p KeyValues) { overlay(&ownCopy(&r.Image).Properties, p.Map()) }),

	"group":          field(oneText, func(r *messages.Request, id string) { ownCopy(&r.InstanceGroup).UUID = id }),
	"policy":         field(oneText, func(r *messages.Request, name string) { ownCopy(&r.InstanceGroup).Policy = messages.Policy(name) }),
	"member":         field(allTexts, func(r *messages.Request, ids []string) { ownCopy(&r.InstanceGroup).Members = ids }),
	"max-per-host":   field(wholeNumber(1), func(r *messages.Request, n int64) { groupRules(r).MaxServerPerHost = n }),
	"spread-by":      field(oneText, func(r *messages.Request, key string) { groupRules(r).SpreadBy = key }),
	"max-per-domain": field(wholeNumber(1), func(r *messages.Request, n int64) { groupRules(r).MaxServerPerDomain = n }),

	"zone":        field(oneText, func(r *messages.Request, zone string) { r.AvailabilityZone = zone }),
	"cell":        field(oneText, func(r *messages.Request, cell string) { ownCopy(&r.RequestedDestination).Cell = cell }),
	"hint":        field(pairs, func(r *messages.Request, p KeyValues) { overlay(&r.SchedulerHints, p) }),
	"ignore-host": field(commaList, func(r *messages.Request, hosts []string) { r.IgnoreHosts = hosts }),
	"force-host":  field(commaList, func(r *messages.Request, hosts []string) { r.ForceHosts = hosts }),
	"force-node":  field(commaList, func(r *messages.Request, nodes []string) { r.ForceNodes = nodes }),
	"filters":     field(commaList, func(r *messages.Request, names []string) { r.Filters = &names }),
}

func field[T any](read func(texts []string) (T, error), store func(*messages.Request, T)) requestField {
	return func(r *messages.Request, texts []string) error {
		value, err := read(texts)
		if err != nil {
			return err
		}
		store(r, value)
		return nil
	}
}

// ownCopy makes an optional part of a request safe to change: it creates the part, or copies one that other requests may share.
func ownCopy[T any](part **T) *T {
	own := new(T)
	if *part != nil {
		*own = **part
	}
	*part = own
	return own
}

func groupRules(r *messages.Request) *messages.GroupRules {
	return ownCopy(&ownCopy(&r.InstanceGroup).Rules)
}

// overlay replaces a map by a copy that also has the given entries.
func overlay[V any](base *map[string]V, over map[string]V) {
	both := map[string]V{}
	maps.Copy(both, *base)
	maps.Copy(both, over)
	*base = both
}

func last(texts []string) string { return texts[len(texts)-1] }

func oneText(texts []string) (string, error) { return last(texts), nil }

func allTexts(texts []string) ([]string, error) { return texts, nil }

func yesOrNo(texts []string) (bool, error) {
	on, err := strconv.ParseBool(last(texts))
	if err != nil {
		return false, errors.New("must be true or false")
	}
	return on, nil
}

func wholeNumber(least int64) func([]string) (int64, error) {
	return func(texts []string) (int64, error) {
		n, err := strconv.ParseInt(last(texts), 10, 64)
		if err != nil {
			return 0, errors.New("must be a whole number")
		}
		if n < least {
			return 0, fmt.Errorf("must be at least %d", least)
		}
		return n, nil
	}
}

func instanceCount(texts []string) (int64, error) {
	n, err := wholeNumber(1)(texts)
	if n > messages.MaxInstances {
		return 0, fmt.Errorf("must be at most %d", messages.MaxInstances)
	}
	return n, err
}

// commaList reads names with commas between them. A name that holds a comma is put in quotes, as in a CSV file.
func commaList(texts []string) ([]string, error) {
	names := []string{}
	for _, text := range texts {
		if text == "" {
			continue
		}
		some, err := csv.NewReader(strings.NewReader(text)).Read()
		if err != nil {
			return nil, errors.New("must be names with commas between them")
		}
		names = append(names, some...)
	}
	return names, nil
}

// KeyValues holds texts of the form key=value. Commas and quotes are left alone, since extra specs and metadata are full of them.
type KeyValues map[string][]string

// Set adds one text.
func (p *KeyValues) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return errors.New("must be key=value")
	}
	if *p == nil {
		*p = KeyValues{}
	}
	(*p)[key] = append((*p)[key], value)
	return nil
}

// Map returns the last value of each key.
func (p *KeyValues) Map() map[string]string {
	values := make(map[string]string, len(*p))
	for key, texts := range *p {
		values[key] = last(texts)
	}
	return values
}

func pairs(texts []string) (KeyValues, error) {
	var all KeyValues
	for _, text := range texts {
		if err := all.Set(text); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// unit is a size of memory or disk. As in Nova, a GB is 1,024 MB.
type unit struct {
	name      string
	megabytes float64
}

var (
	megabyte = unit{"MB", 1}
	gigabyte = unit{"GB", 1 << 10}
	terabyte = unit{"TB", 1 << 20}
	petabyte = unit{"PB", 1 << 30}
)

var unitSuffixes = map[string]unit{
	"m": megabyte, "mb": megabyte, "mib": megabyte,
	"g": gigabyte, "gb": gigabyte, "gib": gigabyte,
	"t": terabyte, "tb": terabyte, "tib": terabyte,
}

// amountOf reads an amount that is counted in one unit, and may be given in another.
func amountOf(counted unit) func([]string) (int64, error) {
	return func(texts []string) (int64, error) {
		text := strings.ToLower(last(texts))
		digits := strings.TrimRight(text, "mgtib")
		given, known := unitSuffixes[text[len(digits):]]
		if digits == text {
			given, known = counted, true
		}
		n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		n *= given.megabytes / counted.megabytes
		if err != nil || !known || n != math.Trunc(n) || n < 0 || n > messages.MaxCount {
			return 0, fmt.Errorf("must come to a whole number of %s, such as 2048 or 8G", counted.name)
		}
		return int64(n), nil
	}
}
