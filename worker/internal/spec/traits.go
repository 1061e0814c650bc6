package spec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
)

// The Nova releases that began to schedule by each feature. Nodes of an earlier release do not report its trait.
const (
	sinceAccelerators        plugin.Release = 21
	sinceEphemeralEncryption plugin.Release = 26
	sinceAddressWidth        plugin.Release = 29
	sincePackedRing          plugin.Release = 29
	sinceStatelessFirmware   plugin.Release = 30
	sinceTPMModel            plugin.Release = 30
	sinceEncryptionModel     plugin.Release = 32
	sinceSoundModel          plugin.Release = 32
	sinceTPMSecretSecurity   plugin.Release = 33
)

// feature is an extra spec, an image property or both, that stands for traits since a release.
type feature struct {
	spec, property string
	since          plugin.Release
	read           func(translation, feature) error
}

var features = []feature{
	{"accel:device_profile", "", sinceAccelerators, translation.readAccelerators},
	{"hw:ephemeral_encryption", "hw_ephemeral_encryption", sinceEphemeralEncryption, translation.readEphemeralEncryption},
	{"hw:maxphysaddr_mode", "hw_maxphysaddr_mode", sinceAddressWidth, translation.readAddressWidth},
	{"hw:virtio_packed_ring", "hw_virtio_packed_ring", sincePackedRing, translation.readPackedRing},
	{"", "hw_firmware_stateless", sinceStatelessFirmware, translation.readStatelessFirmware},
	{"hw:sound_model", "hw_sound_model", sinceSoundModel, translation.readSoundModel},
}

func (t translation) readTraitFeatures() error {
	for _, f := range features {
		if t.asks(f) {
			if err := f.read(t, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// given returns the name under which the request sets a feature, or "".
func (t translation) given(f feature) string {
	switch {
	case f.spec != "" && t.Flavor.ExtraSpecs[f.spec] != "":
		return f.spec
	case f.property != "" && t.ImageProperties[f.property] != "":
		return f.property
	}
	return ""
}

// asks says whether the request sets a feature that the configured release knows.
// An earlier release places the instance without it, so the reply says so.
func (t translation) asks(f feature) bool {
	name := t.given(f)
	if name != "" && !t.release.Knows(f.since) {
		t.warn("%s has no part in the choice of a host: Nova schedules by it from release %d, and nova_release is %d", name, f.since, t.release)
		return false
	}
	return name != ""
}

func (t translation) warn(format string, args ...any) {
	t.Warnings = append(t.Warnings, fmt.Sprintf(format, args...))
}

func (t translation) require(trait string) { t.RequiredTraits = append(t.RequiredTraits, trait) }

// readAccelerators cannot ask Cyborg what a profile holds. Nova's API does, and passes it on as requested resources.
func (t translation) readAccelerators(f feature) error {
	t.require("COMPUTE_ACCELERATORS")
	if len(t.RequestedResources) == 0 {
		t.warn("%s only chooses a host with the trait COMPUTE_ACCELERATORS; to claim the profile's devices, give them as requested_resources", f.spec)
	}
	return nil
}

func (t translation) readEphemeralEncryption(f feature) error {
	if on, err := t.flag(f.spec, f.property); !on {
		return err
	}
	const trait = "COMPUTE_EPHEMERAL_ENCRYPTION"
	t.require(trait)
	format, err := t.choice(f.spec+"_format", f.property+"_format", "plain", "luks", "luksv2")
	if format != "" {
		t.require(trait + "_" + strings.ToUpper(format))
	}
	return err
}

func (t translation) readAddressWidth(f feature) error {
	mode, err := t.choice(f.spec, f.property, "emulate", "passthrough")
	switch mode {
	case "emulate":
		t.require("COMPUTE_ADDRESS_SPACE_EMULATED")
	case "passthrough":
		t.require("COMPUTE_ADDRESS_SPACE_PASSTHROUGH")
	}
	return err
}

func (t translation) readPackedRing(f feature) error {
	on, err := t.flag(f.spec, f.property)
	if on {
		t.require("COMPUTE_NET_VIRTIO_PACKED")
	}
	return err
}

func (t translation) readStatelessFirmware(f feature) error {
	if !isTrue(t.ImageProperties[f.property]) {
		return nil
	}
	if t.ImageProperties["hw_firmware_type"] != "uefi" {
		return errors.New("image.properties.hw_firmware_type: must be uefi with hw_firmware_stateless")
	}
	t.require("COMPUTE_SECURITY_STATELESS_FIRMWARE")
	return nil
}

// readSoundModel demands a trait for virtio alone, since every node can emulate the other models.
func (t translation) readSoundModel(f feature) error {
	model, err := t.choice(f.spec, f.property)
	if model == "virtio" {
		t.require("COMPUTE_SOUND_MODEL_VIRTIO")
	}
	return err
}
