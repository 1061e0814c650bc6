package plugin

import (
	"slices"
	"strings"
)

// vocabulary is what an image property may be. With no known values, it may be anything.
type vocabulary struct {
	known    []string
	synonyms map[string]string
}

var vocabularies = map[string]vocabulary{
	"hw_architecture": {
		known: strings.Fields(`x86_64 aarch64 i686 alpha armv6 armv7b armv7l cris ia64 lm32 m68k microblaze microblazeel
			mips mips64 mips64el mipsel openrisc parisc parisc64 ppc ppc64 ppc64le ppcemb ppcle s390 s390x
			sh4 sh4eb sparc sparc64 unicore32 xtensa xtensaeb`),
		synonyms: map[string]string{
			"amd64": "x86_64", "i386": "i686", "i486": "i686", "i586": "i686", "x86_32": "i686", "x86_32p": "i686",
		},
	},
	"img_hv_type": {
		known: strings.Fields(`kvm qemu baremetal bhyve docker fake hyperv ironic kqemu lxc lxd openvz parallels phyp
			prsm test uml vbox vmware vz xen zvm`),
		synonyms: map[string]string{"xapi": "xen"},
	},
	"hw_vm_mode": {
		known:    []string{"hvm", "exe", "uml", "xen"},
		synonyms: map[string]string{"pv": "xen", "hv": "hvm", "baremetal": "hvm"},
	},
	"hw_vif_model": {synonyms: map[string]string{
		"virtuale1000": "e1000", "virtuale1000e": "e1000e", "virtualpcnet32": "pcnet",
		"virtualsriovethernetcard": "sriov", "virtualvmxnet": "vmxnet", "virtualvmxnet3": "vmxnet3",
	}},
	"hw_scsi_model": {synonyms: map[string]string{"lsilogicsas": "lsisas1068", "paravirtual": "vmpvscsi"}},
	"os_type":       {},
}

// CanonicalProperty spells the value of an image property as Nova does: amd64
// is x86_64 for hw_architecture. If the property has a fixed set of values and
// this is none of them, it also returns that set, which must not be changed.
func CanonicalProperty(name, value string) (canonical string, mustBe []string) {
	v, found := vocabularies[name]
	if !found {
		return value, nil
	}
	value = strings.ToLower(value)
	if slices.Contains(v.known, value) {
		return value, nil
	}
	if other, found := v.synonyms[value]; found {
		return other, nil
	}
	return value, v.known
}
