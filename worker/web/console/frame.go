package console

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/novasched/novasched/worker/view"
	"github.com/novasched/novasched/worker/web/page"
)

var (
	//go:embed *.html
	templateFiles embed.FS
	//go:embed console.css
	ownCSS string
	//go:embed console.js
	script string

	style  = page.Style() + ownCSS
	policy = fmt.Sprintf("default-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'; connect-src 'self'; img-src data:; style-src %s; script-src %s",
		page.HashSource(style), page.HashSource(script))
	templates = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(page.Functions()).Funcs(template.FuncMap{
			"link":         link,
			"refined":      refined,
			"decisionLink": decisionLink,
			"choices":      choices,
			"list":         func(items ...string) []string { return items },
			"event":        view.Event,
			"eventSize":    view.EventSize,
			"pairs":        view.Pairs[string],
			"amounts":      view.Amounts,
			"group":        view.Group,
			"class":        view.ClassLabel,
			"count":        view.Count[int],
		}).ParseFS(templateFiles, "*.html"))
	})
)

// frame is what frame.html shows around a view.
type frame struct {
	Tab, Source string
	Query       url.Values
	// Data is what the view has gathered, and Content what its template made of that.
	Data    any
	Content template.HTML
	// Live makes the script refresh the page. Behind says that the follower has stopped for the worker's sake.
	Live, Loading, Behind bool
	// OwnSettings says that the console was given settings, in place of the recorded ones.
	OwnSettings bool
	// Trouble says why the fleet is missing or stale, and Problem what is wrong with the request.
	Trouble, Problem string
	// Warnings are about the file that is shown.
	Warnings page.Warnings
}

// Style is the page's style sheet.
func (*frame) Style() template.CSS { return template.CSS(style) }

// Script is the page's script.
func (*frame) Script() template.JS { return template.JS(script) }

// render returns nil if a template fails, which is a bug.
func (f *frame) render(content string) []byte {
	var out bytes.Buffer
	if f.Data != nil {
		if templates().ExecuteTemplate(&out, content, f) != nil {
			return nil
		}
		f.Content = template.HTML(out.String())
		out.Reset()
	}
	if templates().ExecuteTemplate(&out, "frame", f) != nil {
		return nil
	}
	return out.Bytes()
}

// link makes a URL from a path and pairs of names and values. It leaves out the empty values.
func link(path string, pairs ...string) string { return refined(path, nil, pairs...) }

// refined is link for a URL that also keeps the other fields of a query.
func refined(path string, kept url.Values, pairs ...string) string {
	query := url.Values{}
	for name := range kept {
		if kept.Get(name) != "" {
			query[name] = kept[name]
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		query.Del(pair[0])
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// field is a form's value as people paste it, without the space around it.
func field(query url.Values, name string) string { return strings.TrimSpace(query.Get(name)) }

// choice is an option of a list in a form.
type choice struct {
	Value  string
	Chosen bool
}

// mostChoices keeps a form's list short. What it leaves out can still be put in the URL.
const mostChoices = 500

// choices always includes the chosen value, so that a form shows what its result was made from.
func choices(values []string, chosen string) []choice {
	values = values[:min(len(values), mostChoices)]
	var list []choice
	for _, value := range values {
		list = append(list, choice{value, value == chosen})
	}
	if chosen != "" && !slices.Contains(values, chosen) {
		list = append(list, choice{chosen, true})
	}
	return list
}
