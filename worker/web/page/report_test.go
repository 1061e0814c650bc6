package page

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view/decisions"
)

const recording = "../../replay/testdata/format-1.jsonl"

type scenario struct{ strings.Builder }

func (s *scenario) host(name string, memoryMB int) {
	fmt.Fprintf(s, `{"time": "2026-01-01T00:00:00Z", "subject": "nova.compute.state.%s", "data": {"host": %[1]q, "vcpus": 100000, "memory_mb": %d}}
{"subject": "nova.compute.heartbeat.%[1]s"}
`, name, memoryMB)
}

func (s *scenario) request(vcpus, memoryMB int) {
	fmt.Fprintf(s, `{"subject": "nova.scheduler.select_destinations", "data": {"flavor": {"vcpus": %d, "memory_mb": %d}}}`+"\n", vcpus, memoryMB)
}

func (s *scenario) play(t *testing.T) played {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scenario.jsonl")
	if err := os.WriteFile(path, []byte(s.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return play(t, path, replay.Options{})
}

type played struct {
	*Report
	page   string
	charts charts
}

func play(t *testing.T, path string, options replay.Options) (p played) {
	t.Helper()
	player, r, err := OpenReport(path, options)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = player.Close() }()
	for {
		a, err := player.Next(t.Context())
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		r.Add(a)
	}
	var page strings.Builder
	if err := r.Write(&page, "test"); err != nil {
		t.Fatal(err)
	}
	p.Report, p.page = r, page.String()
	if err := json.Unmarshal([]byte(p.inside(`script id="charts" type="application/json"`)), &p.charts); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p played) inside(tag string) string {
	_, rest, _ := strings.Cut(p.page, "<"+tag+">")
	text, _, _ := strings.Cut(rest, "</"+strings.Fields(tag)[0]+">")
	return text
}

var tags = regexp.MustCompile(`<[^>]*>`)

func (p played) says(t *testing.T, parts ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(p.inside("main"), " "))), " ")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("the page does not say %q: %.3000s", part, text)
		}
	}
}

func TestASmallFileIsShownWhole(t *testing.T) {
	var s scenario
	s.host("a", 4000)
	s.host("b", 1000)
	s.request(1, 2000)
	s.request(1, 3000)
	s.WriteString(`{"subject": "nova.scheduler.select_destinations", "data": {"flavour": 1}}
{"subject": "nova.scheduler.update_service", "data": {"host": "b", "disabled": true}}`)
	p := s.play(t)
	p.says(t, "Requests 3 1 invalid", "Placed 1 1 instance", "Refused 1 33.3%", "Hosts in use 1 of 2", "RAM 50.0% 2,000 MB of 3.9 GB free", "Left out as down or disabled: 1 node.", "Every decision is listed",
		"RamFilter 1 33.3%", "InvalidRequest (an error) 1", "1 a ✓", "RamFilter 0", "a needs 3000 MB, 2000 MB left")
	if len(p.charts.ByRequest) != 3 || len(p.charts.ByTime) != 1 {
		t.Errorf("three requests at one time give %+v", p.charts)
	}
	frames := p.charts.Fleet.Frames
	want := []byte{1, 1, 0, 50, 1, 1, 50, 3, 0, 0, 0, 0, 0, 0}
	if end := frames[len(frames)-1].Cells; !slices.Equal(end, want) || frames[0].Cells[p.charts.Fleet.CellBytes] != 1 {
		t.Errorf("the heat map is %v", frames)
	}
}

func TestAWhatIfNamesTheSettingsThatChanged(t *testing.T) {
	settings := plugin.Settings{"filter_scheduler.host_subset_size": {"77"}, "novasched.replicas": {"3"}}
	p := play(t, recording, replay.Options{Settings: settings, Amend: true})
	p.says(t, "Settings that changed Option Recorded What if filter_scheduler.host_subset_size ", " 77 Requests")
	play(t, recording, replay.Options{Settings: plugin.Settings{}, Amend: true}).says(t, "Settings that changed None")
}

func TestAnEmptyFileHasAPage(t *testing.T) {
	new(scenario).play(t).says(t, "Requests 0", "The file holds no request", "No request was refused")
}

func TestThePolicyAllowsOnlyThePagesOwnStyleAndScript(t *testing.T) {
	p := new(scenario).play(t)
	want := fmt.Sprintf(`default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s"`,
		HashSource(p.inside("style")), HashSource(p.inside("script")))
	if !strings.Contains(html.UnescapeString(p.inside("head")), want) || strings.Contains(p.page, "://") {
		t.Errorf("the page names an address, or lacks the policy %s", want)
	}
}

func TestALongFileIsSampledAndKeepsARareCause(t *testing.T) {
	var s scenario
	s.host("a", 100_000)
	const requests = 6000
	for i := range requests {
		switch {
		case i == 4321:
			s.request(1_000_000, 1)
		case i%10 == 0:
			s.request(1, 1_000_000)
		default:
			s.request(1, 1)
		}
	}
	p := s.play(t)
	p.says(t, "Placed 5,399", "RamFilter 600 10.0%", "CoreFilter 1 <0.1%", "of 6,000 decisions", "Sampled once in 32 requests")
	listed := p.sampler.listed()
	if len(listed) > maxDecisions || len(p.charts.ByRequest) > maxPoints+1 || len(p.charts.Fleet.Frames) > maxFrames+1 {
		t.Errorf("%d decisions, %d points and %d frames", len(listed), len(p.charts.ByRequest), len(p.charts.Fleet.Frames))
	}
	var byThird [3]int
	byCause := map[string]int{}
	for _, d := range listed {
		byThird[(d.Number-1)*3/requests]++
		byCause[d.Cause]++
		if len(d.Ranking)+len(d.Misses) == 0 {
			t.Errorf("decision %d has no explanation", d.Number)
		}
	}
	if byCause["CoreFilter"] != 1 || byCause["RamFilter"] < byCause[""] || slices.Max(byThird[:])-slices.Min(byThird[:]) > 10 {
		t.Errorf("the sample has %v by cause, and %v by third of the file", byCause, byThird)
	}
}

func TestCausesAndTextsWithoutEndAreBounded(t *testing.T) {
	d := new(sampler)
	for line := range 1000 {
		refusal := &messages.Error{Code: messages.NoValidHost, Message: strings.Repeat("é", 5000), Filters: []messages.FilterCount{{Name: fmt.Sprint(line), Start: 1}}}
		d.add(&fleet.Answer{Line: line, Request: new(messages.Request), Reply: messages.Reply{Error: refusal}})
	}
	causes := d.causes()
	if len(causes) > 50 || causes[0].Name != "other causes" || causes[0].Requests != 1001-len(causes) || len(d.listed()[0].Message) > 1000 {
		t.Errorf("the causes are %+v, and a message has %d bytes", causes, len(d.listed()[0].Message))
	}
}

func TestTheChartFollowsTheFleetBetweenRequests(t *testing.T) {
	var s scenario
	for minute := range 600 {
		used := 0
		if minute >= 200 && minute < 400 {
			used = 900
		}
		fmt.Fprintf(&s, `{"time": "2026-01-01T%02d:%02d:00Z", "subject": "nova.compute.state.a", "data": {"host": "a", "vcpus": 1, "memory_mb": 1000, "memory_mb_used": %d}}`+"\n",
			minute/60, minute%60, used)
		s.WriteString(`{"subject": "nova.compute.heartbeat.a"}` + "\n")
	}
	if points := s.play(t).charts.ByTime; !slices.ContainsFunc(points, func(p point) bool { return p.Percent[1] == 90 }) {
		t.Errorf("three busy hours are missing from %+v", points)
	}
}

func TestEveryDecisionOfARecordingIsExplained(t *testing.T) {
	for name, settings := range map[string]plugin.Settings{"as it happened": nil, "as a what-if": {"DEFAULT.ram_allocation_ratio": {"0.5"}}} {
		t.Run(name, func(t *testing.T) {
			p := play(t, recording, replay.Options{Settings: settings, Amend: true})
			listed, changed := p.sampler.listed(), 0
			for _, d := range listed {
				if d.Outcome != decisions.Failed && len(d.Ranking)+len(d.Misses) == 0 {
					t.Errorf("no explanation: %+v", d)
				}
				if d.Was != "" {
					changed++
				}
			}
			if total := p.sampler.tally; len(listed) != 40 || (changed > 0) != (settings != nil) || changed != total.Moved+total.NowRefused+total.NowPlaced {
				t.Errorf("%d are listed and %d changed, of %+v", len(listed), changed, total)
			}
		})
	}
}

func (s *scenario) requestFor(ids ...string) {
	fmt.Fprintf(s, `{"subject": "nova.scheduler.select_destinations", "data": {"instance_uuids": ["%s"], "flavor": {"vcpus": 1, "memory_mb": 1000}}}`+"\n",
		strings.Join(ids, `", "`))
}

func TestEachInstanceOfARequestHasItsOwnExplanation(t *testing.T) {
	var s scenario
	s.host("a", 4000)
	s.host("b", 3500)
	s.requestFor("web-a", "web-b")
	p := s.play(t)
	first, second, _ := strings.Cut(p.inside("main"), `data-about="web-b"`)
	if !strings.Contains(first, "for web-a") || !strings.Contains(first, "<td>a ✓") ||
		!strings.Contains(second, "for web-b") || !strings.Contains(second, "1<td>b ✓") || strings.Contains(first, "unexplained") {
		t.Errorf("got %s", p.inside("main"))
	}
}

func TestTheExplanationsOfLaterInstancesAreBounded(t *testing.T) {
	var s scenario
	s.host("a", 1_000_000)
	for request := range 50 {
		var ids []string
		for i := range 12 {
			ids = append(ids, fmt.Sprint("vm-", request, "-", i))
		}
		s.requestFor(ids...)
	}
	p := s.play(t)
	p.says(t, "for vm-49-6:", "the page leaves 5 unexplained")
	if got := strings.Count(p.inside("main"), "data-about="); got != 50+maxDecisions {
		t.Errorf("the page has %d explanations", got)
	}
}
