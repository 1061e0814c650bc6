package libvirt

import (
	"cmp"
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

// attachment is a domain's host device or network interface.
type attachment struct {
	Type   string  `xml:"type,attr"`
	Source address `xml:"source>address"`
}

// deviceTypes gives Nova's name for the role of a device.
var deviceTypes = map[string]string{"virt_functions": "type-PF", "phys_function": "type-VF"}

// kind returns what a pool and a request say of a device, and whether a rule lets it be given away.
func (d *device) kind(rules []DeviceRule) (spec messages.PCISpec, isAllowed bool) {
	spec = messages.PCISpec{VendorID: d.Vendor.hex(), ProductID: d.Product.hex()}
	for _, role := range d.Roles {
		spec.DevType = cmp.Or(deviceTypes[role.Type], spec.DevType)
	}
	for _, rule := range rules {
		if rule.allows(d) {
			spec.PhysicalNetwork = rule.physicalNetwork
			return spec, true
		}
	}
	return spec, false
}

// isBlockedBy says whether a device is held, or a relative is. A physical function and its virtual ones exclude each other.
func (d *device) isBlockedBy(held map[string]bool) bool {
	for _, role := range d.Roles {
		if deviceTypes[role.Type] != "" && slices.ContainsFunc(role.Relatives, func(a address) bool { return held[a.String()] }) {
			return true
		}
	}
	return held[d.address()]
}

// freeDevices counts the allowed devices that no domain holds. A pool whose devices are all held stays, with none.
func freeDevices(devices []*device, rules []DeviceRule, domains []*domain) []messages.PCIPool {
	held := map[string]bool{}
	for _, d := range domains {
		for _, address := range d.pciAddresses() {
			held[address] = true
		}
	}
	var pools []messages.PCIPool
	positions := map[string]int{}
	for _, d := range devices {
		spec, isAllowed := d.kind(rules)
		if !isAllowed {
			continue
		}
		key := fmt.Sprint(spec)
		if d.Cell.ID != nil {
			key += fmt.Sprint(*d.Cell.ID)
		}
		if _, found := positions[key]; !found {
			positions[key] = len(pools)
			pools = append(pools, messages.PCIPool{
				VendorID: spec.VendorID, ProductID: spec.ProductID, DevType: spec.DevType, PhysicalNetwork: spec.PhysicalNetwork, NUMANode: d.Cell.ID,
			})
		}
		if !d.isBlockedBy(held) {
			pools[positions[key]].Count++
		}
	}
	return pools
}

// requestsFor returns the requests that would give a domain the same kinds of device on another host.
func requestsFor(held []*device, rules []DeviceRule) []messages.PCIRequest {
	var requests []messages.PCIRequest
	for _, d := range held {
		spec, _ := d.kind(rules)
		at := slices.IndexFunc(requests, func(r messages.PCIRequest) bool { return r.Spec[0] == spec })
		if at < 0 {
			requests = append(requests, messages.PCIRequest{Count: 1, Spec: []messages.PCISpec{spec}})
		} else {
			requests[at].Count++
		}
	}
	return requests
}
