package database

import "testing"

func TestEachReleaseOfNovaIsToldFromItsDatabases(t *testing.T) {
	const older, newer = "b30f573d3377", "cdeec0c85668"
	for want, signs := range map[int]releaseSigns{
		0: {}, 24: {60, "d67eeaabee36", "1.30"}, 25: {61, older, "1.31"}, 26: {64, older, "1.34"}, 27: {66, older, "1.34"},
		28: {66, newer, "1.34"}, 29: {67, newer, "1.37"}, 30: {67, newer, "1.38"}, 31: {68, newer, ""}, 32: {70, newer, "1.42"}, 33: {72, newer, "1.42"},
	} {
		if got := signs.release(); got != want {
			t.Errorf("%+v is release %d, not %d", signs, got, want)
		}
	}
}
