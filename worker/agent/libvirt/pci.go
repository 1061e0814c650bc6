package libvirt

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// DeviceRule is one entry of the allow-list of PCI devices.
type DeviceRule struct {
	// pattern matches a device's address, or its vendor:product.
	pattern         string
	physicalNetwork string
}

var rulePattern = regexp.MustCompile(`^(([0-9a-f]{4}|\*):([0-9a-f]{4}|\*)|([0-9a-f]{4}|\*):([0-9a-f]{2}|\*):([0-9a-f]{2}|\*)\.[0-7*])$`)

// ParseDeviceRule reads VENDOR:PRODUCT or an address, as lspci -nD prints them, with * for any part, and then =NETWORK if the devices are cabled to one.
func ParseDeviceRule(text string) (DeviceRule, error) {
	pattern, network, _ := strings.Cut(text, "=")
	pattern = strings.ToLower(pattern)
	if !rulePattern.MatchString(pattern) {
		return DeviceRule{}, errors.New("must be VENDOR:PRODUCT, such as 10de:1eb8, or an address, such as 0000:3b:00.*")
	}
	return DeviceRule{pattern, network}, nil
}

func (r DeviceRule) allows(d *device) bool {
	subject := d.Vendor.hex() + ":" + d.Product.hex()
	if strings.Contains(r.pattern, ".") {
		subject = d.address()
	}
	matches, _ := path.Match(r.pattern, subject) // the pattern was checked
	return matches
}

// device is the XML of a PCI function of the node.
type device struct {
	Domain   int64 `xml:"capability>domain"`
	Bus      int64 `xml:"capability>bus"`
	Slot     int64 `xml:"capability>slot"`
	Function int64 `xml:"capability>function"`
	Vendor   pciID `xml:"capability>vendor"`
	Product  pciID `xml:"capability>product"`
	Cell     struct {
		ID *int64 `xml:"node,attr"`
	} `xml:"capability>numa"`
	// Roles link a physical function and its virtual ones to each other.
	Roles []struct {
		Type      string    `xml:"type,attr"`
		Relatives []address `xml:"address"`
	} `xml:"capability>capability"`
}

type pciID struct {
	ID string `xml:"id,attr"`
}

func (id pciID) hex() string { return strings.TrimPrefix(id.ID, "0x") }

const addressFormat = "%04x:%02x:%02x.%x"

func (d *device) address() string {
	return fmt.Sprintf(addressFormat, d.Domain, d.Bus, d.Slot, d.Function)
}

// address is a PCI address as attributes, which libvirtd writes in hexadecimal.
type address struct {
	Domain   string `xml:"domain,attr"`
	Bus      string `xml:"bus,attr"`
	Slot     string `xml:"slot,attr"`
	Function string `xml:"function,attr"`
}

func (a address) String() string {
	var parts []any
	for _, text := range []string{a.Domain, a.Bus, a.Slot, a.Function} {
		number, _ := strconv.ParseInt(text, 0, 64)
		parts = append(parts, number)
	}
	return fmt.Sprintf(addressFormat, parts...)
}

// attachment is a domain's host device or network interface. Only the types pci and hostdev hold a PCI function.
type attachment struct {
	Type   string  `xml:"type,attr"`
	Source address `xml:"source>address"`
}

// deviceTypes gives Nova's name for the role of a device.
var deviceTypes = map[string]string{"virt_functions": "type-PF", "phys_function": "type-VF"}

// freeDevices counts the allowed devices that no domain holds. A physical function
// and its virtual ones exclude each other. A pool whose devices are all held stays, with none.
func freeDevices(devices []*device, rules []DeviceRule, domains []*domain) (pools []messages.PCIPool) {
	held := map[string]bool{}
	for _, d := range domains {
		for _, a := range slices.Concat(d.Devices, d.Interfaces) {
			if a.Type == "pci" || a.Type == "hostdev" {
				held[a.Source.String()] = true
			}
		}
	}
	positions := map[string]int{}
	for _, d := range devices {
		rule := slices.IndexFunc(rules, func(r DeviceRule) bool { return r.allows(d) })
		if rule < 0 {
			continue
		}
		pool := messages.PCIPool{VendorID: d.Vendor.hex(), ProductID: d.Product.hex(), PhysicalNetwork: rules[rule].physicalNetwork}
		isHeld := held[d.address()]
		for _, role := range d.Roles {
			if kind := deviceTypes[role.Type]; kind != "" {
				pool.DevType, isHeld = kind, isHeld || slices.ContainsFunc(role.Relatives, func(a address) bool { return held[a.String()] })
			}
		}
		key := fmt.Sprint(pool)
		pool.NUMANode = d.Cell.ID
		if pool.NUMANode != nil {
			key += fmt.Sprint(*pool.NUMANode)
		}
		if _, found := positions[key]; !found {
			positions[key], pools = len(pools), append(pools, pool)
		}
		if !isHeld {
			pools[positions[key]].Count++
		}
	}
	return pools
}
