package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func (t translation) readExtraSpec(key, value string) error {
	if class, found := cutScope(key, "resources"); found {
		n, valid := parseAmount(value)
		switch {
		case class == "":
			return fmt.Errorf("flavor.extra_specs.%s: must name a resource class after the colon", key)
		case !valid:
			return fmt.Errorf("flavor.extra_specs.%s: must be a whole number from 0 to %d, not %.64q", key, int64(messages.MaxCount), value)
		}
		t.Demand = append(t.Demand, state.Amount{Class: class, N: n})
	} else if trait, found := cutScope(key, "trait"); found {
		if err := checkTrait("flavor.extra_specs", key, trait, value); err != nil {
			return err
		}
		if value == required {
			t.RequiredTraits = append(t.RequiredTraits, trait)
		} else {
			t.ForbiddenTraits = append(t.ForbiddenTraits, trait)
		}
	}
	return nil
}

const required = "required"

func checkTrait(field, key, trait, value string) error {
	switch {
	case trait == "":
		return fmt.Errorf("%s.%s: must name a trait after the colon", field, key)
	case value != required && value != "forbidden":
		return fmt.Errorf("%s.%s: must be required or forbidden, not %.64q", field, key, value)
	}
	return nil
}

// cutScope reads a key of the form <scope><suffix>:<name>. The suffix, which may be empty, names a request group.
func cutScope(key, scope string) (name string, found bool) {
	const longestSuffix = 64
	rest, found := strings.CutPrefix(key, scope)
	if !found {
		return "", false
	}
	suffix, name, found := strings.Cut(rest, ":")
	foreign := func(r rune) bool { return !alphanumeric(r) && r != '_' && r != '-' }
	return name, found && len(suffix) <= longestSuffix && !strings.ContainsFunc(suffix, foreign)
}

func alphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// parseAmount takes 4.0 for 4, as the protocol does for every count.
func parseAmount(text string) (int64, bool) {
	whole, fraction, _ := strings.Cut(strings.TrimSpace(text), ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	return n, err == nil && n >= 0 && n <= messages.MaxCount && strings.Trim(fraction, "0") == ""
}

// setDemand replaces whatever the extra specs say of a class.
func (t translation) setDemand(class string, n int64) {
	t.Demand = slices.DeleteFunc(t.Demand, func(a state.Amount) bool { return a.Class == class })
	t.Demand = append(t.Demand, state.Amount{Class: class, N: n})
}

// finishDemand adds the flavor's sizes for the classes that no extra spec has set, then the requested resources, and sums each class.
func (t translation) finishDemand() error {
	var buffer [8]state.Amount
	all := t.addRequested(t.addSizes(append(buffer[:0], t.Demand...)))
	slices.SortFunc(all, func(a, b state.Amount) int { return strings.Compare(a.Class, b.Class) })
	sums := all[:0]
	for _, a := range all {
		if last := len(sums) - 1; last >= 0 && sums[last].Class == a.Class {
			sums[last].N += a.N
		} else if a.N > 0 {
			sums = append(sums, a)
		}
	}
	// Claims keep this slice, so it has no spare capacity.
	t.Demand = make([]state.Amount, len(sums))
	copy(t.Demand, sums)
	for _, a := range t.Demand {
		if a.N > messages.MaxCount {
			return fmt.Errorf("flavor: must demand at most %d of %s in all, not %d", int64(messages.MaxCount), a.Class, a.N)
		}
	}
	return nil
}

func (t translation) addSizes(demand []state.Amount) []state.Amount {
	f := &t.Flavor
	disk := f.EphemeralGB + (f.SwapMB+1023)/1024
	memory := f.MemoryMB
	cpus := f.VCPUs
	if !t.IsBFV {
		disk += f.RootGB
	}
	for _, a := range demand {
		switch a.Class {
		case state.DiskGB:
			disk = 0
		case state.MemoryMB:
			memory = 0
		case state.VCPU:
			cpus = 0
		}
	}
	return append(demand,
		state.Amount{Class: state.DiskGB, N: disk}, state.Amount{Class: state.MemoryMB, N: memory}, state.Amount{Class: state.VCPU, N: cpus})
}

// addRequested adds what ports and accelerators need. A report sums up its node's
// providers, so the groups are summed too, and their traits count for the whole node.
func (t translation) addRequested(demand []state.Amount) []state.Amount {
	for _, group := range t.RequestedResources {
		for class, n := range group.Resources {
			demand = append(demand, state.Amount{Class: class, N: n})
		}
		t.RequiredTraits = append(t.RequiredTraits, group.RequiredTraits...)
		t.ForbiddenTraits = append(t.ForbiddenTraits, group.ForbiddenTraits...)
	}
	return demand
}
