package commands_test

import (
	"context"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

const markup = `</script><img/src=x/onerror=alert(1)>'\"&lt;<!--`

// markupEverywhere has users' text in each field that the page shows. A host's name may hold no >.
var markupEverywhere = strings.NewReplacer("TEXT", markup, "HOST", "</script/<img/src=x/onerror=alert(1)").Replace(`
{"subject": "nova.compute.state.HOSTa", "data": {"host": "HOSTa", "node": "TEXT", "vcpus": 8, "memory_mb": 4096}}
{"subject": "nova.compute.state.HOSTb", "data": {"host": "HOSTb", "vcpus": 8, "memory_mb": 4096}}
{"subject": "nova.compute.state.c", "data": {"host": "TEXT", "vcpus": "TEXT"}}
{"subject": "nova.compute.heartbeat.HOSTa"}
{"subject": "nova.compute.heartbeat.HOSTb"}
{"subject": "nova.scheduler.update_service", "data": {"host": "HOSTb", "disabled": true, "disabled_reason": "TEXT"}}
{"subject": "nova.scheduler.select_destinations", "data": {"request_id": "TEXT", "instance_uuids": ["TEXT"], "project_id": "TEXT", "flavor": {"name": "TEXT\u202e", "vcpus": 1, "memory_mb": 3000, "extra_specs": {"x:TEXT": "TEXT"}}}}
{"subject": "nova.scheduler.select_destinations", "data": {"availability_zone": "TEXT", "flavor": {"vcpus": 1, "memory_mb": 1}}}
{"subject": "nova.scheduler.select_destinations", "data": {"TEXT": 1}}
`)

func readPage(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestHTMLGoesWithEveryWayToPlay(t *testing.T) {
	const recorded = "../../../worker/replay/testdata/format-1.jsonl"
	for _, c := range []struct{ name, args, terminal, page string }{
		{"a scenario", incident, "4 placed", "RAMWeigher decided between first and second"},
		{"replies in JSON", incident + " --format json", `"request_id":"req-5"`, "refused by RamFilter"},
		{"a part of a file", incident + " --until req-2", "just after request req-2", "<dt>Requests</dt><dd>2</dd>"},
		{"a verified recording", recorded + " --verify", "Reproduced", "as it was recorded"},
		{"a what-if", recorded + " --set DEFAULT.ram_allocation_ratio=0.5", "would have changed", `data-changed="yes"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "report.html")
			run(t, 0, says(c.terminal, "Wrote"), append([]string{"replay", "--html", path}, strings.Fields(c.args)...)...)
			if !strings.Contains(readPage(t, path), c.page) {
				t.Errorf("the page does not say %q", c.page)
			}
		})
	}
}

func TestTheStartOfALongFileIsNotSampledAsTheWholeWouldBe(t *testing.T) {
	const request = `{"subject": "nova.scheduler.select_destinations", "data": {"flavor": {"vcpus": 1, "memory_mb": 1}}}` + "\n"
	long := harness.WriteFile(t, "long.jsonl", `{"subject": "nova.compute.state.a", "data": {"host": "a", "vcpus": 1000, "memory_mb": 1000}}
{"subject": "nova.compute.heartbeat.a"}
`+strings.Repeat(request, 50_000))
	path := filepath.Join(t.TempDir(), "report.html")
	run(t, 0, nil, "replay", long, "--until", "replay-400", "--html", path)
	if listed := strings.Count(readPage(t, path), "<details"); listed < 150 {
		t.Errorf("only %d of 400 decisions are listed", listed)
	}
}

func TestAFailedReportOverwritesNothing(t *testing.T) {
	old, bad := harness.WriteFile(t, "old.html", "old"), harness.WriteFile(t, "bad.jsonl", "nonsense\n\n")
	run(t, 1, says("line 1"), "replay", bad, "--html", old)
	run(t, 2, says("would overwrite"), "replay", old, "--html", old)
	run(t, 1, says("there is no folder"), "replay", incident, "--html", filepath.Join(old, "report.html"))
	run(t, 1, says("is a folder"), "replay", incident, "--html", t.TempDir())
	run(t, 2, says("needs a file's name"), "replay", incident, "--html=")
	run(t, 2, says("needs a file's name"), "replay", incident, "--html=-")
	if got := readPage(t, old); got != "old" {
		t.Errorf("the older page now holds %q", got)
	}
}

func TestUsersTextIsNeverMarkup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.html")
	run(t, 0, says("1 placed", "1 refused"), "replay", harness.WriteFile(t, "<img src=x>.jsonl", markupEverywhere), "--html", path)
	page := readPage(t, path)
	if strings.Contains(page, "<img") || strings.Contains(page, "<!--") || strings.Contains(page, "\u202e") || strings.Count(page, "</script") != 2 {
		t.Errorf("users' text became markup:\n%s", page)
	}
	text := strings.ReplaceAll(markup, `\`, "")
	for _, before := range []string{"Request ", "for ", "project ", "zone ", "is disabled: ", "alert(1)a/"} {
		if !strings.Contains(html.UnescapeString(page), before+text) {
			t.Errorf("the page does not show %q", before+text)
		}
	}

	t.Run("in a browser, which draws both charts", func(t *testing.T) {
		drawn := render(t, path)
		for _, want := range []string{`class="refusals"`, "1 node up, 0 down, 1 disabled", "Fullest: &lt;/script/&lt;img", "the axis is the request number.</span>"} {
			if !strings.Contains(drawn, want) {
				t.Errorf("the page lacks %q:\n%s", want, drawn)
			}
		}
		if strings.Contains(drawn, "<img ") {
			t.Errorf("users' text became an element:\n%s", drawn)
		}
	})
}

// render returns a page as it is once its script has run.
func render(t *testing.T, path string) string {
	t.Helper()
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on the PATH")
	}
	args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", "file://" + path}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	drawn, err := exec.CommandContext(ctx, browser, args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(drawn)
}
