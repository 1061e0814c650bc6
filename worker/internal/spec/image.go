package spec

import (
	"fmt"
	"maps"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
)

// currentNames holds today's name for each old name of an image property.
var currentNames = map[string]string{
	"architecture":                           "hw_architecture",
	"auto_disk_config":                       "hw_auto_disk_config",
	"bdm_v2":                                 "img_bdm_v2",
	"bittorrent":                             "img_bittorrent",
	"block_device_mapping":                   "img_block_device_mapping",
	"cache_in_nova":                          "img_cache_in_nova",
	"hypervisor_type":                        "img_hv_type",
	"hypervisor_version_requires":            "img_hv_requested_version",
	"ipxe_boot":                              "hw_ipxe_boot",
	"mappings":                               "img_mappings",
	"owner_id":                               "img_owner_id",
	"root_device_name":                       "img_root_device_name",
	"vm_mode":                                "hw_vm_mode",
	"vmware_disktype":                        "hw_disk_type",
	"vmware_image_version":                   "img_version",
	"vmware_linked_clone":                    "img_linked_clone",
	"vmware_ostype":                          "os_distro",
	"xenapi_device_id":                       "hw_device_id",
	"xenapi_image_compression_level":         "img_compression_level",
	"xenapi_skip_agent_inject_files_at_boot": "os_skip_agent_inject_files_at_boot",
	"xenapi_skip_agent_inject_ssh":           "os_skip_agent_inject_ssh",
	"xenapi_use_agent":                       "img_use_agent",
}

// readImage shares the request's own properties for as long as they are canonical.
func (t translation) readImage() error {
	if t.Image == nil || len(t.Image.Properties) == 0 {
		return nil
	}
	err := visit(t.Image.Properties, t.readProperty)
	if t.ImageProperties == nil {
		t.ImageProperties = t.Image.Properties
	}
	return err
}

func (t translation) readProperty(key, value string) error {
	if trait, found := strings.CutPrefix(key, "trait:"); found {
		if value == required { // an image cannot forbid
			t.RequiredTraits = append(t.RequiredTraits, trait)
		}
		return checkTrait("image.properties", key, trait, value)
	}
	if key == "vmware_adaptertype" && value != "" {
		t.readAdapterType(key, value)
		return nil
	}
	name, old := currentNames[key]
	if !old {
		name = key
	}
	canonical, mustBe := plugin.CanonicalProperty(name, value)
	if mustBe != nil {
		return fmt.Errorf("image.properties.%s: must be one of %s, not %.64q", key, strings.Join(mustBe, ", "), value)
	}
	if old || canonical != value {
		t.restate(key, name, canonical)
	}
	if name == "img_hv_requested_version" {
		return t.readVersionRequirement(key, value)
	}
	return nil
}

func (t translation) readVersionRequirement(key, value string) error {
	requirement, valid := parseRequirement(value)
	if !valid {
		return fmt.Errorf("image.properties.%s: must be at most %d comparisons such as \">=4.2, <8.0\", not %.64q", key, maxComparisons, value)
	}
	if !t.overruled(key, "img_hv_requested_version") {
		t.AcceptsVersion = requirement.accepts
	}
	return nil
}

func (t translation) readAdapterType(key, adapter string) {
	if adapter == "ide" {
		t.restate(key, "hw_disk_bus", "ide")
		return
	}
	model, _ := plugin.CanonicalProperty("hw_scsi_model", adapter)
	t.restate(key, "hw_disk_bus", "scsi")
	t.restate(key, "hw_scsi_model", model)
}

// restate replaces the given property key by a canonical one.
func (t translation) restate(key, name, value string) {
	if t.ImageProperties == nil {
		t.ImageProperties = maps.Clone(t.Image.Properties)
	}
	delete(t.ImageProperties, key)
	if !t.overruled(key, name) {
		t.ImageProperties[name] = value
	}
}

// overruled says whether key is an old name, and the image has the current one too.
func (t translation) overruled(key, name string) bool {
	_, given := t.Image.Properties[name]
	return given && key != name
}
