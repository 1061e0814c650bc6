package hardware

import (
	"regexp"
	"strings"
)

// Labels tell pools of devices apart by more than their ids, type and network. They are a text of
// key=value pairs with commas between them, in which a key may come several times. Letter case does not matter.

// RemoteManaged is the label of devices that are kept for the requests which name it.
const RemoteManaged = "remote_managed=true"

// HasLabel says whether a pair is among some labels.
func HasLabel(labels, pair string) bool {
	for other := range strings.SplitSeq(labels, ",") {
		if strings.EqualFold(other, pair) {
			return true
		}
	}
	return false
}

// labelsSuit says whether a pool has each pair that is wanted. Of a key that it does not name, nothing is known, so any value will do.
func labelsSuit(wanted, offered string) bool {
	if offered == "" {
		return true
	}
	for pair := range strings.SplitSeq(wanted, ",") {
		if pair != "" && !HasLabel(offered, pair) && namesKeyOf(offered, pair) {
			return false
		}
	}
	return HasLabel(wanted, RemoteManaged) || !HasLabel(offered, RemoteManaged)
}

func namesKeyOf(labels, pair string) bool {
	key, _, _ := strings.Cut(pair, "=")
	for other := range strings.SplitSeq(labels, ",") {
		if name, _, _ := strings.Cut(other, "="); strings.EqualFold(name, key) {
			return true
		}
	}
	return false
}

var notInName = regexp.MustCompile(`[^0-9a-z]+`)

// PlacementLabels gives a label for each resource class and each trait. Nova takes
// fast-gpu for CUSTOM_FAST_GPU, so both are spelt fast_gpu here. Empty names are left out.
func PlacementLabels(classes, traits []string) (pairs []string) {
	add := func(key string, names []string) {
		for _, name := range names {
			name = notInName.ReplaceAllString(strings.ToLower(strings.TrimSpace(name)), "_")
			if name != "" {
				pairs = append(pairs, key+"="+strings.TrimPrefix(name, "custom_"))
			}
		}
	}
	add("resource_class", classes)
	add("trait", traits)
	return pairs
}
