package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// packingSizes leaves out the largest fleet, on which packing takes minutes to reach its steady state.
const packingSizes = 4

type point struct{ hosts, micros float64 }

type series struct {
	name, colour string
	dashed       bool
	points       []point
}

func (b *bench) plot() {
	measure := func(name, colour string, dashed bool, sizes []int, micros func(hosts int) float64) series {
		s := series{name: name, colour: colour, dashed: dashed}
		for _, hosts := range sizes {
			s.points = append(s.points, point{float64(hosts), micros(hosts)})
		}
		return s
	}
	var all []series
	colours := []string{"#0072b2", "#d55e00", "#007a58"}
	for i, workload := range spreading {
		all = append(all, measure("Nova, "+workload, colours[i], true, b.novaPlots, func(hosts int) float64 { return b.nova(workload, hosts) }))
	}
	for i, workload := range []string{"plain", "mixed", "plain-packing"} {
		sizes := b.plotted
		if !slices.Contains(spreading, workload) {
			sizes = sizes[:min(len(sizes), packingSizes)]
		}
		all = append(all, measure("novasched, "+workload, colours[i], false, sizes,
			func(hosts int) float64 { return b.scheduler("Cycle", workload, hosts).micros }))
	}
	file := cmp.Or(b.plotFile, filepath.Join(b.TempDir(), "cost.svg"))
	b.check(os.MkdirAll(filepath.Dir(file), 0o755))
	b.check(os.WriteFile(file, []byte(draw(all)), 0o644))
}

// The picture's size, and the edges of the plot within it.
const (
	width, height            = 810, 460
	left, right, top, bottom = 70, 580, 50, 405
)

// axis maps whole powers of ten to a span of pixels.
type axis struct{ low, high, from, to float64 }

func newAxis(values []float64, from, to float64) axis {
	low := math.Floor(math.Log10(slices.Min(values)) + 1e-9)
	return axis{low, max(low+1, math.Ceil(math.Log10(slices.Max(values))-1e-9)), from, to}
}

func (a axis) at(value float64) float64 {
	return a.from + (math.Log10(value)-a.low)/(a.high-a.low)*(a.to-a.from)
}

func (a axis) ticks() (values []float64) {
	for power := a.low; power <= a.high; power++ {
		values = append(values, math.Pow(10, power))
	}
	return values
}

func duration(micros float64) string {
	switch {
	case micros >= 1e6:
		return fmt.Sprintf("%g s", micros/1e6)
	case micros >= 1e3:
		return fmt.Sprintf("%g ms", micros/1e3)
	}
	return fmt.Sprintf("%g µs", micros)
}

// draw returns an SVG picture with logarithmic axes.
func draw(all []series) string {
	var hosts, micros []float64
	for _, s := range all {
		for _, p := range s.points {
			hosts, micros = append(hosts, p.hosts), append(micros, p.micros)
		}
	}
	x, y := newAxis(hosts, left, right), newAxis(micros, bottom, top)
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#222">`, width, height)
	add(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	add(`<text x="%d" y="28" font-size="16" font-weight="bold">The cost of one decision, on one core</text>`, left)
	add(`<text x="%d" y="%d" text-anchor="middle">hosts</text>`, (left+right)/2, bottom+42)
	for _, tick := range x.ticks() {
		add(`<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%s</text>`, x.at(tick), top, bottom, bottom+20, text("%.0f", tick))
	}
	for _, tick := range y.ticks() {
		add(`<path d="M%d %.1fH%d" stroke="#ddd"/><text x="%d" y="%.1f" text-anchor="end">%s</text>`, left, y.at(tick), right, left-10, y.at(tick)+4, duration(tick))
	}
	for i, s := range all {
		stroke := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2"`, s.colour)
		if s.dashed {
			stroke += ` stroke-dasharray="6 4"`
		}
		var line []string
		for _, p := range s.points {
			line = append(line, fmt.Sprintf("%.1f,%.1f", x.at(p.hosts), y.at(p.micros)))
			add(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"><title>%s</title></circle>`, x.at(p.hosts), y.at(p.micros), s.colour,
				text("%s, %.0f hosts: %.1f µs", s.name, p.hosts, p.micros))
		}
		add(`<polyline points="%s" %s/>`, strings.Join(line, " "), stroke)
		add(`<path d="M%d %dh26" %s/><text x="%d" y="%d">%s</text>`, right+16, top+8+22*i, stroke, right+48, top+12+22*i, s.name)
	}
	add(`</svg>`)
	return svg.String()
}
