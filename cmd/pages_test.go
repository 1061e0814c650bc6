package cmd_test

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/cmd"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/view"
)

// comparison runs commands on a file, and reads the console of the same file.
type comparison struct {
	*testing.T
	*seededFleet
	path, console string
}

// printed is what a command wrote.
type printed struct {
	text     string
	warnings []string
}

func (c comparison) run(line string) (p printed) {
	var out, errs strings.Builder
	cmd.Run(c.Context(), strings.Fields(line), &out, &errs)
	for line := range strings.Lines(errs.String()) {
		if warning, found := strings.CutPrefix(line, "warning: "); found {
			p.warnings = append(p.warnings, squeezed(warning))
		}
	}
	if out.Len() == 0 {
		c.Fatalf("%s printed nothing:\n%s", line, &errs)
	}
	p.text = out.String()
	return p
}

// ask runs a command on the file for its JSON.
func (c comparison) ask(line string, result any) printed {
	p := c.run(line + " --format json --fleet " + c.path)
	check(c.T, json.Unmarshal([]byte(p.text), result))
	return p
}

func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

var (
	htmlTags     = regexp.MustCompile(`<[^>]*>`)
	htmlWarnings = regexp.MustCompile(`<li>(.*?)</li>|Warning:</strong>(.*?)</p>`)
	htmlFeedLink = regexp.MustCompile(`href="(/decision\?[^"]*)">([^<]*)`)
)

// shown is the main part of a page.
type shown struct {
	t            *testing.T
	name, markup string
}

func mainOf(t *testing.T, name string, page []byte) shown {
	_, markup, _ := strings.Cut(string(page), "<main")
	markup, _, _ = strings.Cut(markup, "</main>")
	return shown{t, name, markup}
}

func fetch(t *testing.T, address string) shown {
	reply, err := http.Get(address)
	check(t, err)
	defer func() { _ = reply.Body.Close() }()
	page, err := io.ReadAll(reply.Body)
	check(t, err)
	return mainOf(t, address, page)
}

func (c comparison) open(path string) shown { return fetch(c.T, c.console+path) }

func (s shown) text() string {
	return squeezed(html.UnescapeString(htmlTags.ReplaceAllString(s.markup, " ")))
}

func (s shown) says(format string, args ...any) {
	s.t.Helper()
	want := squeezed(fmt.Sprintf(format, args...))
	if !regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(want) + `($|\W)`).MatchString(s.text()) {
		s.t.Errorf("%s does not say %q:\n%s", s.name, want, s.text())
	}
}

// warnsAs demands the command's warnings, and no others.
func (s shown) warnsAs(p printed) {
	s.t.Helper()
	var got []string
	for _, match := range htmlWarnings.FindAllStringSubmatch(s.markup, -1) {
		got = append(got, squeezed(html.UnescapeString(match[1]+match[2])))
	}
	if !slices.Equal(got, p.warnings) {
		s.t.Errorf("%s warns of\n%q, and the command of\n%q", s.name, got, p.warnings)
	}
}

// part returns what lies between a mark and the next end.
func (s shown) part(mark, end string) shown {
	_, s.markup, _ = strings.Cut(s.markup, mark)
	s.markup, _, _ = strings.Cut(s.markup, end)
	return s
}

func TestThePagesSayWhatTheCommandsSay(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := comparison{T: t, seededFleet: newSeededFleet(seed)}
			c.path = harness.WriteFile(t, "fleet.jsonl", c.String())
			c.console = startConsole(t, "console --http 127.0.0.1:0 --fleet "+c.path)
			c.compareFleet()
			c.compareHosts()
			c.compareReservations()
			c.compareDecisions()
			c.compareTry()
			c.comparePlans()
			c.compareReport()
		})
	}
}

// stocksOf adds up the rows of novasched hosts by itself, and leaves only the wording to the code under test.
func stocksOf(rows []messages.HostRow) map[string]view.Stock {
	stocks := map[string]view.Stock{}
	for _, row := range rows {
		for class, u := range row.Detail.Resources {
			if !row.Up || row.Disabled {
				continue
			}
			s := stocks[class]
			s.Class = class
			s.Used += float64(u.Used)
			s.Held += float64(u.Held)
			s.Capacity += float64(u.Capacity)
			s.Free += float64(max(0, u.Capacity-u.Used-u.Held))
			stocks[class] = s
		}
	}
	return stocks
}

func (c comparison) compareFleet() {
	var all messages.HostsReply
	p := c.ask("hosts", &all)
	whole := c.open("/")
	whole.warnsAs(p)
	totals := regexp.MustCompile(`(\d+) nodes \((\d+) up, (\d+) down, (\d+) disabled; (.*?)\), (\d+) instances \((\d+) pending`).
		FindStringSubmatch(c.run("hosts --fleet " + c.path).text)
	whole.says("Nodes %s %s up , %s down , %s disabled ; %s Instances %s %s pending", totals[1], totals[2], totals[3], totals[4], totals[5], totals[6], totals[7])
	whole.says("%s %s", all.Unreported[0].Host, all.Unreported[0].LastReportError)
	c.open("/?status=down").says("%s of %s nodes", totals[3], totals[1])
	ram := stocksOf(all.Hosts)["MEMORY_MB"]
	whole.says("RAM used %.1f%% %s", 100*ram.Used/ram.Capacity, ram.Headroom())

	for _, row := range all.Hosts {
		var fullest float64
		for _, u := range row.Detail.Resources {
			fullest = max(fullest, float64(u.Used)/float64(u.Capacity))
		}
		if row.Up && !row.Disabled {
			whole.says("%s %.0f%%", view.NodeName(row.Host, row.Node), view.WholePercent(fullest))
		}
	}
	// A search must not change a group's headroom.
	for zone := range 3 {
		var some messages.HostsReply
		c.ask(fmt.Sprint("hosts --zone z", zone), &some)
		for _, page := range []shown{whole, c.open("/?q=" + strings.ToUpper(some.Hosts[0].Host))} {
			for _, stock := range stocksOf(some.Hosts) {
				page.part(fmt.Sprintf(`data-key="z%d"`, zone), "</section>").says("%s %s", stock.Label(), stock.Headroom())
			}
		}
	}
}

func (c comparison) compareHosts() {
	var listed messages.InstancesReply
	c.ask("instances", &listed)
	found := c.open("/?q=ON-")
	matching := 0
	for _, row := range listed.Instances {
		page := c.open("/host?name=" + url.QueryEscape(view.NodeName(row.Host, row.Node)))
		page.part(">"+row.InstanceUUID+"</span>", "<tr").says("%s", view.InstanceStatus(&row))
		if strings.HasPrefix(row.InstanceUUID, "on-") {
			matching++
		}
	}
	var mend planner.Plan
	c.ask("plan mend", &mend)
	found.says("%d instances in a broken group", len(mend.Violations))
	for _, v := range mend.Violations {
		found.says("%s %s %s", v.InstanceUUID, view.NodeName(v.Host, v.Node), v.Reason)
		c.open("/host?name="+v.Host).says("%s", v.Reason)
	}
	if shown := strings.Count(found.markup, "<p data-key"); shown != matching {
		found.says("Not listed: %s", view.Count(matching-shown, "more instance"))
	}
}

func (c comparison) compareReservations() {
	p := c.run("reservation list launch --fleet " + c.path)
	page := c.open("/reservations?name=launch")
	page.warnsAs(p)
	page.says("0 used, 3 held")
	for line := range strings.Lines(p.text) {
		if line != strings.ToUpper(line) { // a row, and not the header of a table
			page.says("%s", line)
		}
	}
	c.open("/").says("3 GB held")
}

// explained is the part of explain's JSON that a page shows.
type explained struct {
	Selections  []messages.Selection
	Error       *messages.Error
	Explanation struct {
		messages.Explanation
		HostFailures []messages.RejectedHost `json:"host_failures"`
	}
}

func (s shown) explains(e *explained) {
	s.t.Helper()
	x := &e.Explanation
	for _, f := range x.Filters {
		s.says("%s %d", f.Name, f.End)
	}
	for i, h := range x.Ranking[:min(5, len(x.Ranking))] {
		tick := ""
		if i == 0 {
			tick = "✓"
		}
		s.says("%d %s %s %.3f", i+1, view.NodeName(h.Host, h.Node), tick, h.Weight)
	}
	for _, h := range x.Rejected[:min(5, len(x.Rejected))] {
		s.says("%s %s (%s)", view.NodeName(h.Host, h.Node), h.Reason, h.Filter)
	}
	for _, h := range x.HostFailures {
		s.part("Why not this host?</h2>", "</section>").says("%s", h.Reason)
	}
	if e.Error != nil {
		// The heading, the message and the table all name the same cause.
		cause := x.Filters[len(x.Filters)-1].Name
		s.says("refused by %s", cause)
		s.says("%s left none", cause)
		s.says("%s", e.Error.Message)
	}
}

func (c comparison) compareDecisions() {
	links := htmlFeedLink.FindAllStringSubmatch(c.open("/decisions").markup, -1)
	if len(links) < 8 {
		c.Fatalf("the feed has %d decisions", len(links))
	}
	for _, link := range links {
		id, host := link[2], pick(c.random, c.names...)
		page := c.open(html.UnescapeString(link[1]) + "&host=" + url.QueryEscape(host))
		var e explained
		line := "explain " + id + " --host " + host
		page.warnsAs(c.ask(line, &e))
		page.explains(&e)
		if e.Error == nil {
			page.says("for %s:", id)
		}
		for sentence := range strings.Lines(c.run(line + " --fleet " + c.path).text) {
			if strings.HasSuffix(sentence, ".\n") || strings.HasSuffix(sentence, ":\n") {
				page.says("%s", strings.TrimPrefix(sentence, "NoValidHost: "))
			}
		}
	}
}

func (c comparison) compareTry() {
	for _, more := range []string{"", "zone=z1", "zone=z9", "project=shop", "extra-spec=resource:VGPU=1", "extra-spec=resources:VGPU=2", "policy=anti-affinity&spread-by=rakc"} {
		query := "vcpus=2&ram=" + pick(c.random, "1G", "20G") + "&" + more
		flags := "--" + strings.ReplaceAll(strings.TrimSuffix(query, "&"), "&", " --")
		var e explained
		page := c.open("/try?" + query)
		page.warnsAs(c.ask("schedule --dry-run --explain "+flags, &e))
		page.explains(&e)

		page = c.open("/try?ask=capacity&" + query)
		if more == "zone=z9" {
			page.says(`no zone is named "z9"`)
			continue
		}
		p := c.run("capacity " + flags + " --fleet " + c.path)
		page.warnsAs(p)
		sentences, _, _ := strings.Cut(p.text, "\n\n")
		page.says("%s", sentences)
		var table struct {
			Flavors []struct{ Domains map[string]int64 }
		}
		c.ask("capacity --by zone "+flags, &table)
		if more == "zone=z1" {
			if strings.Contains(page.text(), "in z0") {
				c.Errorf("%s has a figure for a zone that was not counted", page.name)
			}
			continue
		}
		for zone, fit := range table.Flavors[0].Domains {
			page.says("in %s %s", zone, view.Number(fit))
		}
	}
}

func (s shown) listsMoves(moves []planner.Move) {
	s.t.Helper()
	for i, m := range moves {
		s.says("%d %s %d %s %s %s %s %s %s", i+1, m.InstanceUUID, m.VCPUs, view.Number(m.MemoryMB),
			view.NodeName(m.From.Host, m.From.Node), view.NodeName(m.To.Host, m.To.Node), m.Zones(), m.How(), m.Follows())
	}
}

func (c comparison) comparePlans() {
	host := pick(c.random, c.hosts...)
	for query, line := range map[string]string{
		"goal=drain&host=" + host:                "plan drain " + host,
		"goal=drain&hosts=h00/left":              "plan drain h00/left",
		"goal=drain&aggregate=z1&allow-cold=yes": "plan drain --aggregate z1 --allow-cold",
		"goal=failure&zone=z2&cross-zones=yes":   "plan failures --zone z2 --cross-zones",
		"goal=rolling&max-hosts=3":               "plan rolling --max-hosts 3",
		"goal=rolling&wave=rack&zone=z0":         "plan rolling --each rack --zone z0",
		"goal=mend":                              "plan mend",
		"each=rack":                              "plan failures --each rack",
	} {
		var plan planner.Plan
		page := c.open("/plans?" + query)
		page.warnsAs(c.ask(line, &plan))
		page.says("%s", plan.Summary)
		if plan.Waves == nil {
			page.listsMoves(plan.Moves)
		}
		for i, wave := range plan.Waves {
			part := page.part(fmt.Sprintf("<h2>Wave %d</h2>", i+1), "</section>")
			part.says("Hosts: %s", strings.Join(wave.Hosts, ", "))
			part.listsMoves(wave.Moves)
		}
		for _, n := range plan.Nodes {
			if held := n.After.Resources["MEMORY_MB"].Held; held > 0 {
				page.says("%s MB held", view.Number(held))
			}
		}
		for _, stuck := range plan.Stuck {
			page.says("%s", stuck.Reason)
		}
	}
	c.open("/plans?goal=drain&host=h01&host=h02&aggregate=z1").says("the host h02 is not in the chosen zone or aggregate")
	expect(c.T, "plan drain h01 h02 --aggregate z1 --fleet "+c.path, 1, "the host h02 is not in the chosen zone or aggregate")
}

func (c comparison) compareReport() {
	path := filepath.Join(c.TempDir(), "report.html")
	p := c.run("replay " + c.path + " --html " + path)
	text, err := os.ReadFile(path)
	check(c.T, err)
	page := mainOf(c.T, "the report", text)
	page.part(`<section class="warnings">`, "</section>").warnsAs(p)
	for pattern, format := range map[string]string{
		`(\d+) requests: (\d+) placed \((.*)\), (\d+) refused`: "Requests $1 Placed $2 $3 Refused $4",
		`(?m)^(\w+Filter) +(\d+)$`:                             "$1 $2",
		`hosts in use: (\d+) of (\d+)`:                         "Hosts in use $1 of $2",
		`(?m)^(vCPUs|pCPUs|RAM|VGPU) .* (\S+%)$`:               "$1 $2",
		`Left out .*`:                                          "$0",
	} {
		figures := regexp.MustCompile(pattern)
		matches := figures.FindAllString(p.text, -1)
		if matches == nil {
			c.Errorf("replay prints nothing like %s:\n%s", pattern, p.text)
		}
		for _, match := range matches {
			page.says("%s", figures.ReplaceAllString(match, format))
		}
	}
	var second explained
	c.ask("explain vm-1-1", &second)
	page.says("vm-1-1 on %s", view.NodeName(second.Selections[1].Host, second.Selections[1].Node))
}

func TestOtherSettingsDoNotRewriteTheConsolesHistory(t *testing.T) {
	const recording = "console --http 127.0.0.1:0 --fleet ../worker/replay/testdata/format-1.jsonl"
	recorded := startConsole(t, recording)
	changed := startConsole(t, recording+" --set filter_scheduler.ram_weight_multiplier=-100")
	feed := fetch(t, recorded+"/decisions")
	if got := fetch(t, changed+"/decisions"); got.text() != feed.text() {
		t.Errorf("the feed shows\n%s\nand not\n%s", got.text(), feed.text())
	}
	link := html.UnescapeString(htmlFeedLink.FindStringSubmatch(fetch(t, recorded+"/decisions?outcome=placed").markup)[1])
	happened := fetch(t, recorded+link).part(`id="answer">`, "</section>").text()
	fetch(t, changed+link).says("%s", happened)
	fetch(t, changed+link+"&what-if=yes").says("This is by the settings that you gave. What happened:")
}

func TestAFormsMistakesNameItsFields(t *testing.T) {
	console := startConsole(t, "console --http 127.0.0.1:0 --fleet "+incident)
	for query, want := range map[string]string{
		"/try?vcpus=two&ram=1G":              `vCPUs: "two" must be a whole number`,
		"/try?vcpus=1&ram=1G&count=0":        `Instances: "0" must be at least 1`,
		"/try?vcpus=1&ram=1G&count=5000":     `Instances: "5000" must be at most 1000`,
		"/try?vcpus=1&ram=1G&hint=near":      `Scheduler hints: "near" must be key=value`,
		"/try?vcpus=1&ram=1G&spread-by=rack": "choose a group policy too",
		"/plans?each=rakc":                   `"rakc"`,
	} {
		problem := fetch(t, console+query).part("That did not work", "</section>")
		problem.says("%s", want)
		if strings.Contains(problem.text(), "--") || strings.Contains(problem.text(), "strconv") {
			t.Errorf("%s speaks of flags or of Go: %s", query, problem.text())
		}
	}
}

func TestAnUnknownDecisionMayBeMistyped(t *testing.T) {
	console := startConsole(t, "console --http 127.0.0.1:0 --fleet "+incident)
	fetch(t, console+"/decision?id=WEB-B").says("the id is mistyped")
}

func TestTheFleetTellsOfAShortReservation(t *testing.T) {
	scenario := node("a", "") + `{"subject": "nova.scheduler.reserve", "data": {"name": "r", "project_id": "p", "count": 1, "flavor": {"vcpus": 1, "memory_mb": 512}}}
{"subject": "nova.scheduler.update_service", "data": {"host": "a", "disabled": true}}`
	console := startConsole(t, "console --http 127.0.0.1:0 --fleet "+harness.WriteFile(t, "fleet.jsonl", scenario))
	fetch(t, console).says("Short of room: 1 reservation")
	fetch(t, console+"/reservations").says("1 SHORT")
}
