package cmd_test

import (
	"path/filepath"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

const launch = "reservation create launch --project shop --vcpus 2 --ram 8G "

func TestAProjectsReservationIsMadeShownTakenAndDeleted(t *testing.T) {
	d := deploy(t, "a", "b")
	d.expect("reservation list", 0, "There is no reservation.")
	d.expect(launch+"--count 5", 1, "Only 4 of the 5")
	d.expect(launch+"--count 5 --format json", 1, `"code":"NoValidHost"`)
	d.expect(launch+"--count 4 --until 2140-03-01", 0, "launch shop: 4 × 2 vCPUs, 8192 MB 0 used, 4 held 8 vCPUs, 32 GB RAM 2140-03-01T00:00:00Z")
	d.expect("hosts a", 0, "HELD", "▒▒▒▒▒▒ 0/16", "4 vCPUs, 16 GB RAM")
	d.expect(small+"--project other", 1, "held")
	d.expect("schedule --vcpus 2 --ram 8G --project shop --force-host a", 0)
	d.expect("reservation list launch", 0, "1 used, 3 held", "a 1 2 vCPUs, 8 GB RAM", "b 2 4 vCPUs, 16 GB RAM")
	d.expect("hosts a", 0, "███▒▒▒ 8/16")
	d.expect("reservation list --format json", 0, `{"reservations":[{"name":"launch"`)
	d.expect("reservation delete lunch", 1, `the nearest is "launch"`)
	d.expect("reservation delete launch", 0, "is deleted")
	d.expect("hosts", 0, "!HELD", "1 pending")
	d.expect(small+"--project other", 0)
}

func TestAFailoverReservationKeepsRoomForTheLossOfAHost(t *testing.T) {
	d := deploy(t, "a", "b")
	d.expect("aggregate set west --zone west --host a,b", 0)
	d.expect("reservation create n1 --failover --zone west", 0, "n1 the loss of a host west covered")
	d.expect(small+"--count 4", 0)
	d.expect(small, 1)
}

func TestMistakesInAReservationAreNamed(t *testing.T) {
	d := deploy(t, "a")
	for line, want := range map[string]string{
		launch:                                  "give --count",
		launch + "--count 1 --until March":      "--until must be a date",
		launch + "--count 1 --until 2001-01-01": "must be in the future",
		"reservation create r --count 1 --vcpus 1 --ram 1G": "give --project",
		"reservation create r --count 1 --project p":        "give the instance's size",
		"reservation create r --failover --ram 8G":          "--failover takes only",
		"reservation create r --failover --count 2":         "--failover takes only",
	} {
		d.expect(line, 2, want)
	}
	d.expect("reservation list", 0, "There is no reservation.")
}

func TestReservationsAreListedFromARecordingAndPublishedWithIt(t *testing.T) {
	d := deploy(t, "a", "b")
	d.expect(launch+"--count 2", 0)
	d.expect("reservation create gone --failover", 0)
	d.expect("reservation delete gone", 0)
	whole, end := filepath.Join(t.TempDir(), "whole.jsonl"), filepath.Join(t.TempDir(), "end.jsonl")
	d.read("record --out "+whole, 0)
	d.read("record --since 0s --out "+end, 0)
	for _, file := range []string{whole, end} {
		expect(t, "reservation list --fleet "+file, 0, "launch shop", "0 used, 2 held", "!gone")
		other := deploy(t)
		other.read("replay --publish --speed 0 "+file, 0)
		other.expect("reservation list", 0, "launch shop", "0 used, 2 held", "!gone")
	}
	tooMany := `{"subject": "nova.scheduler.reserve", "data": {"name": "r", "project_id": "p", "count": 9, "flavor": {"vcpus": 1, "memory_mb": 1}}}`
	deploy(t).read("replay --publish --speed 0 "+harness.WriteFile(t, "refused.jsonl", tooMany), 0, "warning: the reservation r was refused")
}
