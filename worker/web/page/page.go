// Package page draws HTML: the self-contained pages of a replay and of a plan, and the parts of them
// that the console shows too. All figures and sentences come from worker/view. docs/console.md describes the pages.
package page

import (
	"crypto/sha256"
	_ "embed" // the style sheets
	"encoding/base64"
	"fmt"
	"html/template"
	"math"
	"strings"
	"time"

	"github.com/novasched/novasched/worker/view"
)

var (
	//go:embed page.css
	pageCSS string
	//go:embed plan.css
	planCSS string
)

// Style is the style sheet of everything that this package draws.
func Style() string { return pageCSS + planCSS }

// HashSource lets a Content-Security-Policy allow one inline text, and no other.
func HashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Functions are those that every page's template may use.
func Functions() template.FuncMap {
	return template.FuncMap{
		"number": view.Number,
		"plain":  Plain,
		"node":   func(host, node string) string { return Plain(view.NodeName(host, node)) },
		"share":  view.Percent[int],
		"bar":    func(part, whole int) template.HTML { return bar(float64(part), float64(whole)) },
		"weight": bar,
		"stock":  stockBar,
		"stamp":  func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	}
}

// bar is an SVG because the policy forbids style attributes. It is empty only for nothing.
func bar(part, whole float64) template.HTML {
	width, class := 0.0, "bar"
	if part != 0 {
		width = min(max(100*math.Abs(part)/whole, 1), 100)
	}
	if part < 0 {
		class += " negative"
	}
	return template.HTML(fmt.Sprintf(`<svg class="%s"><rect width="%.1f%%" height="100%%"/></svg>`, class, width))
}

// stockBar draws what is used, and after it in a lighter shade what reservations hold.
func stockBar(s view.Stock) template.HTML {
	if s.Held == 0 {
		return bar(s.Used, s.Capacity)
	}
	return template.HTML(fmt.Sprintf(`<svg class="bar"><rect class="held" width="%.1f%%" height="100%%"/><rect width="%.1f%%" height="100%%"/></svg>`,
		min(100*(s.Used+s.Held)/s.Capacity, 100), min(100*s.Share(), 100)))
}

// Plain shortens users' text, and spells out characters that would hide or reorder it.
// Markup in it is left to the template and to textContent.
func Plain(text string) string {
	const mostBytes = 600
	if len(text) > mostBytes {
		text = strings.ToValidUTF8(text[:mostBytes], "") + "…"
	}
	return view.Safe(text)
}

// part draws one template, to be put inside another page.
func part(templates *template.Template, name string, data any) (template.HTML, error) {
	var out strings.Builder
	err := templates.ExecuteTemplate(&out, name, data)
	return template.HTML(out.String()), err
}
