package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/state"
)

// readFeatures translates the guest features that stand for a trait or a resource.
func (t translation) readFeatures() error {
	if len(t.Flavor.ExtraSpecs)+len(t.ImageProperties) == 0 {
		return nil
	}
	t.readPersistentMemory()
	if err := t.readSecureBoot(); err != nil {
		return err
	}
	if err := t.readTPM(); err != nil {
		return err
	}
	if err := t.readMemoryEncryption(); err != nil {
		return err
	}
	return t.readTraitFeatures()
}

// choice reads what the flavor, the image or both set to one of the allowed values, or returns "".
// With no allowed values, it takes any.
func (t translation) choice(spec, property string, allowed ...string) (string, error) {
	field := "flavor.extra_specs"
	name := spec
	value := t.Flavor.ExtraSpecs[spec]
	switch other := t.ImageProperties[property]; {
	case value == "":
		field = "image.properties"
		name = property
		value = other
	case other != "" && other != value:
		return "", conflict(spec, value, property, other)
	}
	if value != "" && allowed != nil && !slices.Contains(allowed, value) {
		return "", fmt.Errorf("%s.%s: must be one of %s, not %.64q", field, name, strings.Join(allowed, ", "), value)
	}
	return value, nil
}

// flag reads a boolean that the flavor, the image or both set.
func (t translation) flag(spec, property string) (bool, error) {
	byFlavor, flavorSays := t.Flavor.ExtraSpecs[spec]
	byImage, imageSays := t.ImageProperties[property]
	if flavorSays && imageSays && isTrue(byFlavor) != isTrue(byImage) {
		return false, conflict(spec, byFlavor, property, byImage)
	}
	return isTrue(byFlavor) || isTrue(byImage), nil
}

func conflict(spec, flavorValue, property, imageValue string) error {
	return fmt.Errorf("flavor.extra_specs.%s: must agree with image.properties.%s, but they are %.64q and %.64q",
		spec, property, flavorValue, imageValue)
}

func (t translation) readSecureBoot() error {
	policy, err := t.choice("os:secure_boot", "os_secure_boot", required, "optional", "disabled")
	if policy == required {
		t.require("COMPUTE_SECURITY_UEFI_SECURE_BOOT")
	}
	return err
}

func (t translation) readTPM() error {
	version, err := t.choice("hw:tpm_version", "hw_tpm_version", "1.2", "2.0")
	if version == "" {
		return err
	}
	model, err := t.choice("hw:tpm_model", "hw_tpm_model", "tpm-tis", "tpm-crb")
	switch {
	case err != nil:
		return err
	case version == "2.0":
		t.require("COMPUTE_SECURITY_TPM_2_0")
	case model == "tpm-crb":
		return errors.New("flavor.extra_specs.hw:tpm_version (or image.properties.hw_tpm_version): must be 2.0 for the model tpm-crb")
	default:
		t.require("COMPUTE_SECURITY_TPM_1_2")
	}
	// Flavors named a model long before nodes reported one, so its trait needs a named release.
	if t.release >= sinceTPMModel {
		t.require("COMPUTE_SECURITY_TPM_" + strings.ToUpper(strings.TrimPrefix(cmp.Or(model, "tpm-tis"), "tpm-")))
	} else if model != "" {
		t.warn("the TPM's model has no part in the choice of a host; if the nodes run Nova %d or later, say so in nova_release", sinceTPMModel)
	}
	return t.readTPMSecretSecurity()
}

func (t translation) readTPMSecretSecurity() error {
	f := feature{spec: "hw:tpm_secret_security", since: sinceTPMSecretSecurity}
	if !t.asks(f) && t.release < f.since {
		return nil
	}
	security := cmp.Or(t.Flavor.ExtraSpecs[f.spec], "user")
	if !slices.Contains([]string{"user", "host", "deployment"}, security) {
		return fmt.Errorf("flavor.extra_specs.%s: must be one of user, host, deployment, not %.64q", f.spec, security)
	}
	t.require("COMPUTE_SECURITY_TPM_SECRET_SECURITY_" + strings.ToUpper(security))
	return nil
}

func (t translation) readMemoryEncryption() error {
	const spec, property = "hw:mem_encryption", "hw_mem_encryption"
	if on, err := t.flag(spec, property); !on {
		return err
	}
	if t.ImageProperties["hw_firmware_type"] != "uefi" {
		return fmt.Errorf("image.properties.hw_firmware_type: must be uefi with %s or %s", spec, property)
	}
	if machine, set := t.ImageProperties["hw_machine_type"]; set && !strings.Contains(machine, "q35") {
		return fmt.Errorf("image.properties.hw_machine_type: must be a q35 type with %s or %s, not %.64q", spec, property, machine)
	}
	t.setDemand("MEM_ENCRYPTION_CONTEXT", 1)
	return t.readEncryptionModel()
}

func (t translation) readEncryptionModel() error {
	f := feature{spec: "hw:mem_encryption_model", property: "hw_mem_encryption_model", since: sinceEncryptionModel}
	if !t.asks(f) && t.release < f.since {
		return nil
	}
	model, err := t.choice(f.spec, f.property, "amd-sev", "amd-sev-es", "amd-sev-snp", "intel-tdx")
	t.require("HW_CPU_X86_" + strings.ToUpper(strings.ReplaceAll(cmp.Or(model, "amd-sev"), "-", "_")))
	return err
}

func isTrue(text string) bool {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "1", "t", "true", "on", "y", "yes":
		return true
	}
	return false
}

// readPersistentMemory demands one namespace for each label of hw:pmem.
func (t translation) readPersistentMemory() {
	for label := range strings.SplitSeq(t.Flavor.ExtraSpecs["hw:pmem"], ",") {
		label = strings.TrimSpace(label)
		if label != "" {
			t.Demand = append(t.Demand, state.Amount{Class: customClass("PMEM_NAMESPACE_" + label), N: 1})
		}
	}
}

// customClass turns each run of other characters than letters and digits into one underscore.
func customClass(name string) string {
	class := []byte("CUSTOM_")
	for _, r := range name {
		if alphanumeric(r) {
			class = append(class, byte(r))
		} else if class[len(class)-1] != '_' {
			class = append(class, '_')
		}
	}
	return strings.ToUpper(string(class))
}
