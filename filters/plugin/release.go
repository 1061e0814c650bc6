package plugin

import (
	"fmt"
	"regexp"
	"strconv"
)

var novaRelease = Option{
	Section: "novasched", Name: "nova_release", Kind: Float, Default: "0",
	Help: "The Nova release that the nodes run, such as 29 or 2024.1. It decides which features demand a trait. 0: not named.",
	Check: func(value string) error {
		if !releasePattern.MatchString(value) {
			return fmt.Errorf("must be Nova's major version, such as 29, or a series from 2023.1 on, not %s", value)
		}
		return nil
	},
}

var releasePattern = regexp.MustCompile(`^(\d\d?(\.0)?|20(2[3-9]|[3-9]\d)\.[12])$`)

// Release is a major version of Nova, or 0 if the settings name none.
type Release int

// NovaRelease is [novasched] nova_release.
func (s Settings) NovaRelease() Release {
	// The series 2023.1 was version 27, and there are two a year.
	if text := s.String(novaRelease); len(text) == len("2023.1") {
		year, _ := strconv.Atoi(text[:4])
		return Release(27 + 2*(year-2023) + int(text[5]-'1'))
	}
	return Release(s.Float(novaRelease))
}

// Knows says whether to honour a feature that a request asks for, and that came with a release.
// With no release named, whoever asks for a feature is taken to have nodes that offer it.
func (r Release) Knows(since Release) bool { return r == 0 || r >= since }

// AssumeRelease names a release, unless the settings name one already, or it is 0.
func (s Settings) AssumeRelease(release Release) {
	if release != 0 && s.NovaRelease() == 0 {
		s[novaRelease.Key()] = []string{strconv.Itoa(int(release))}
	}
}
