package agent

import (
	"cmp"
	"slices"
	"strings"
)

var novaArchitectures = map[string]string{
	"amd64": "x86_64", "arm64": "aarch64", "i386": "i686", "i486": "i686", "i586": "i686",
}

// libvirtNames respells what Linux calls a vendor or a flag, since flavors match on Nova's cpu_info.
var libvirtNames = map[string]string{
	"GenuineIntel": "Intel", "AuthenticAMD": "AMD",
	"sse4_1": "sse4.1", "sse4_2": "sse4.2", "pclmulqdq": "pclmuldq", "sha_ni": "sha-ni", "md_clear": "md-clear",
	"tsc_deadline_timer": "tsc-deadline", "avx512_vnni": "avx512vnni", "avx512_vbmi2": "avx512vbmi2",
	"avx512_bitalg": "avx512bitalg", "avx512_vpopcntdq": "avx512-vpopcntdq",
}

// traitFamily maps Linux's CPU flags to the names that os-traits defines for one architecture.
type traitFamily struct {
	prefix string
	// plain flags name their trait, in capitals and without underscores.
	plain   string
	renamed map[string][]string
}

var x86 = traitFamily{
	prefix: "HW_CPU_X86_",
	plain: `3dnow abm avx avx2 avx512bw avx512cd avx512dq avx512er avx512f avx512ifma avx512pf avx512vbmi avx512vl
		avx512_bitalg avx512_vbmi2 avx512_vnni avx512_vpopcntdq bmi2 f16c fma4 mmx mpx pdpe1gb sgx
		sse sse2 sse4_1 sse4_2 sse4a ssse3 stibp tbm xop`,
	renamed: map[string][]string{
		"aes": {"AESNI"}, "bmi1": {"BMI"}, "fma": {"FMA3"}, "gfni": {"AVX512GFNI"}, "md_clear": {"INTEL_MD_CLEAR"},
		"pclmulqdq": {"CLMUL"}, "pni": {"SSE3"}, "rtm": {"TSX"}, "sha_ni": {"SHA"}, "svm": {"SVM", "AMD_SVM"},
		"vaes": {"AVX512VAES"}, "vmx": {"VMX", "INTEL_VMX"}, "vpclmulqdq": {"AVX512VPCLMULQDQ"},
	},
}

var traitFamilies = map[string]traitFamily{
	"x86_64": x86,
	"i686":   x86,
	"aarch64": {
		prefix: "HW_CPU_AARCH64_",
		plain: `aes asimd asimddp asimdhp asimdrdm atomics cpuid crc32 dcpop evtstrm fcma fp fphp jscvt lrcpc pmull
			sha1 sha2 sha3 sha512 sm3 sm4 sve`,
	},
}

func traitsOf(arch string, flags []string) []string {
	traits := []string{"HW_ARCH_" + strings.ToUpper(arch)}
	family := traitFamilies[arch]
	plain := strings.Fields(family.plain)
	for _, flag := range flags {
		if slices.Contains(plain, flag) {
			traits = append(traits, family.prefix+strings.ToUpper(strings.ReplaceAll(flag, "_", "")))
		}
		for _, name := range family.renamed[flag] {
			traits = append(traits, family.prefix+name)
		}
	}
	return traits
}

func featuresOf(flags []string) []string {
	features := make([]string, len(flags))
	for i, flag := range flags {
		features[i] = cmp.Or(libvirtNames[flag], flag)
	}
	return features
}
