package main

import (
	"slices"

	"github.com/novasched/novasched/test/harness"
)

// turns holds the runs of two things that were measured in turn, so that a machine whose speed drifts treats both alike.
type turns[Run any] struct{ ours, theirs []Run }

func inTurn[Run any](rounds int, ours, theirs func() Run) (t turns[Run]) {
	for range rounds {
		t.theirs = append(t.theirs, theirs())
		t.ours = append(t.ours, ours())
	}
	return t
}

// versionsInTurn measures the working tree as ours, and the release as theirs.
func versionsInTurn[Run any](rounds int, measure func(*harness.Version) Run) turns[Run] {
	return inTurn(rounds, func() Run { return measure(harness.Current) }, func() Run { return measure(harness.Released) })
}

// pair is the medians of one figure, and the median of the ratios of each round.
type pair struct{ ours, theirs, ratio float64 }

func (t turns[Run]) pair(figure func(Run) float64) pair {
	var ours, theirs, ratios []float64
	for round := range t.ours {
		ours = append(ours, figure(t.ours[round]))
		theirs = append(theirs, figure(t.theirs[round]))
		ratios = append(ratios, ours[round]/theirs[round])
	}
	return pair{ours: median(ours), theirs: median(theirs), ratio: median(ratios)}
}

func itself(figure float64) float64 { return figure }

// sideBySide measures one figure of the working tree and of the release.
func sideBySide(rounds int, measure func(*harness.Version) float64) pair {
	return versionsInTurn(rounds, measure).pair(itself)
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// ratioRow prints a pair's ratio. format shows either figure with its unit.
func (b *bench) ratioRow(what string, p pair, bound limit, format string) {
	b.row(what, p.ratio, bound, text(format+" against "+format, p.ours, p.theirs))
}

// againstRelease is ratioRow for the two versions. bound is atLeast or atMost.
func (b *bench) againstRelease(what string, p pair, bound func(float64, string) limit, ratio float64, format string) {
	b.ratioRow(what, p, bound(ratio, "%.2f × the release's"), format)
}
