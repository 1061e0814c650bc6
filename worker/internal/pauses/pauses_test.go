package pauses

import (
	"testing"
	"time"
)

func TestAMessageIsStaleFromAGapInTheProofsUntilTheQuarantineEnds(t *testing.T) {
	var d Detector
	at := func(ms int64) time.Time { return time.UnixMilli(ms) }
	expect := func(ms int64, stale bool) {
		t.Helper()
		if d.Stale(at(ms)) != stale {
			t.Errorf("at %d ms stale is %v", ms, !stale)
		}
	}
	expect(0, true)
	d.prove(proof{asOf: at(0)}, at(1))
	expect(2000, false)
	expect(2001, true)
	d.prove(proof{asOf: at(100)}, at(15_000)) // it was asked for before a pause, and came after it
	expect(15_300, true)
	d.prove(proof{asOf: at(15_001)}, at(15_002))
	d.prove(proof{asOf: at(200)}, at(15_003))
	d.prove(proof{asOf: at(15_101)}, at(15_102))
	expect(15_200, true)
	expect(15_300, false)
}

func TestEveryObserverSeesAPauseWhoeverWakesFirst(t *testing.T) {
	var d Detector
	for i, c := range []struct {
		ms     int64
		pauses int
	}{{1000, 0}, {2900, 0}, {2800, 0}, {4850, 0}, {20_000, 1}, {4900, 1}, {20_001, 1}} {
		if got := d.Count(time.UnixMilli(c.ms)); got != c.pauses {
			t.Errorf("step %d: %d pauses, want %d", i, got, c.pauses)
		}
	}
}

func TestAMessageAfterAShortPauseIsAsOldAsTheLastProof(t *testing.T) {
	var d Detector
	start := time.Now()
	d.prove(proof{asOf: start, position: 5}, start)
	d.Position.Store(9)
	if smooth, paused := d.ArrivedAfter(start.Add(proofInterval)), d.ArrivedAfter(start.Add(time.Second)); smooth != 9 || paused != 5 {
		t.Errorf("a message arrived after %d while all ran smoothly, and after %d in a pause", smooth, paused)
	}
}
