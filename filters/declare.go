package filters

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/internal/attribute"
	"github.com/novasched/novasched/filters/plugin"
)

// withoutSettings is the New of a filter that has no options.
func withoutSettings(prepare Prepare) func(plugin.Settings) (Prepare, error) {
	return func(plugin.Settings) (Prepare, error) { return prepare, nil }
}

// always is the Prepare of a filter that does not read the request.
func always(check Check) Prepare {
	return func(*plugin.RequestSpec) (Check, error) { return check, nil }
}

// remembering returns build, but builds the Check for a key only once, which spares each request
// a few allocations. Call it in a filter's New: the result is for one scheduler alone.
func remembering[K comparable](build func(K) Check) func(K) Check {
	const most = 1024 // requests choose the keys
	checks := map[K]*Check{}
	return func(key K) Check {
		check := checks[key]
		if check == nil {
			if len(checks) == most {
				clear(checks)
			}
			check = new(build(key))
			checks[key] = check
		}
		return *check
	}
}

// lookupSteps is the Check.Cost of looking up one trait or aggregate key on a node.
const lookupSteps = 6

// keyOf makes a Check.Key that no other list of texts has.
func keyOf(parts ...string) string {
	return string(appendKey(make([]byte, 0, 256), parts...))
}

func appendKey(key []byte, parts ...string) []byte {
	key = binary.AppendUvarint(key, uint64(len(parts)))
	for _, part := range parts {
		key = append(binary.AppendUvarint(key, uint64(len(part))), part...)
	}
	return key
}

// pair is an extra spec or an image property.
type pair struct{ key, value string }

// pairsOf picks from a map, and sorts by key. Its Check.Key is that of the pairs alone.
func pairsOf(m map[string]string, concerns func(key, value string) bool) (pairs []pair, key string) {
	for key, value := range m {
		if concerns(key, value) {
			pairs = append(pairs, pair{key, value})
		}
	}
	if pairs == nil {
		return nil, ""
	}
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	buffer := make([]byte, 0, 256)
	for _, p := range pairs {
		buffer = appendKey(buffer, p.key, p.value)
	}
	return pairs, string(buffer)
}

func readsOf(stability attribute.Stability) Reads {
	switch stability {
	case attribute.OfKind:
		return ReadsKind
	case attribute.OfIdentity:
		return ReadsIdentity
	default:
		return ReadsUsage
	}
}

// singleHint reads a hint that takes one value. It returns "" if there is none.
func singleHint(spec *plugin.RequestSpec, name string) (string, error) {
	switch values := spec.SchedulerHints[name]; len(values) {
	case 0:
		return "", nil
	case 1:
		return values[0], nil
	default:
		return "", fmt.Errorf("scheduler_hints.%s: must be one value, not %d", name, len(values))
	}
}

func among(sorted []string, text string) bool {
	_, found := slices.BinarySearch(sorted, text)
	return found
}

// listed names the first few of a list in a reason, which must stay short whatever it is about.
func listed(names []string) string {
	const most = 4
	if len(names) == 0 {
		return "none"
	}
	var shown []string
	for _, name := range names[:min(most, len(names))] {
		shown = append(shown, fmt.Sprintf("%.80s", name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-most)
	}
	return strings.Join(shown, ", ")
}
