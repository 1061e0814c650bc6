package hardware

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

var (
	pciID = regexp.MustCompile(`^[0-9a-fA-F]{4}$`)

	aliasKeys = []string{"name", "vendor_id", "product_id", "device_type", "numa_policy", "capability_type"}
	// These become labels.
	labelKeys    = []string{"resource_class", "traits", "live_migratable"}
	aliasChoices = map[string][]string{
		"device_type":     {typePCI, typePF, "type-VF", typeVDPA},
		"numa_policy":     {"required", "legacy", "socket", "preferred"},
		"capability_type": {"pci"},
	}
)

// ParseAlias reads one line of [pci] alias as a request with no Count. It has
// no Specs if only a resource_class tells its devices from others, since it would match any pool without labels.
func ParseAlias(line string) (DeviceRequest, error) {
	var given map[string]any
	if err := json.Unmarshal([]byte(line), &given); err != nil {
		return DeviceRequest{}, fmt.Errorf(`must be a JSON map like {"name": "t4", "vendor_id": "10de", "product_id": "1eb8"}: %w`, err)
	}
	fields := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if slices.Contains(labelKeys, key) {
			continue
		}
		text, isText := given[key].(string)
		switch choices := aliasChoices[key]; {
		case !slices.Contains(aliasKeys, key):
			nearest := messages.Nearest(key, slices.Concat(aliasKeys, labelKeys))
			return DeviceRequest{}, fmt.Errorf("has the unknown key %.64q; did you mean %s?", key, nearest)
		case !isText:
			return DeviceRequest{}, fmt.Errorf("must have a string as its %s", key)
		case choices != nil && !slices.Contains(choices, text):
			return DeviceRequest{}, fmt.Errorf("must have one of %s as its %s, not %.64q", strings.Join(choices, ", "), key, text)
		case strings.HasSuffix(key, "_id") && !pciID.MatchString(text):
			return DeviceRequest{}, fmt.Errorf("must have four hexadecimal digits as its %s, not %.64q", key, text)
		}
		fields[key] = text
	}
	alias := DeviceRequest{Alias: strings.TrimSpace(fields["name"]), Policy: cmp.Or(fields["numa_policy"], "legacy")}
	if alias.Alias == "" || len(alias.Alias) > messages.MaxNameBytes {
		return DeviceRequest{}, errors.New("must have a name of 1 to 255 bytes")
	}
	spec := DeviceSpec{VendorID: fields["vendor_id"], ProductID: fields["product_id"], DevType: fields["device_type"], Labels: labelsOfAlias(given)}
	if given["resource_class"] == nil || spec.VendorID != "" || spec.ProductID != "" {
		alias.Specs = []DeviceSpec{spec}
	}
	return alias, nil
}

func labelsOfAlias(given map[string]any) string {
	class, _ := given["resource_class"].(string)
	traits, _ := given["traits"].(string)
	pairs := PlacementLabels([]string{class}, strings.Split(traits, ","))
	if value := given["live_migratable"]; value != nil {
		migratable := slices.Contains([]string{"true", "t", "1", "yes", "y", "on"}, strings.ToLower(fmt.Sprint(value)))
		pairs = append(pairs, fmt.Sprint("live_migratable=", migratable))
	}
	return strings.Join(pairs, ",")
}
