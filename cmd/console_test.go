package cmd_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

const incident = "../docs/examples/incident.jsonl"

// startConsole runs a command line that serves a console, and returns its URL without the last slash.
func startConsole(t *testing.T, line string) string {
	running, pattern := start(t, line), regexp.MustCompile(`console is at (http://\S+)/`)
	harness.Eventually(t, "the console's address is printed", func() bool { return pattern.MatchString(running.String()) })
	return pattern.FindStringSubmatch(running.String())[1]
}

// page waits until a page is no longer loading, and checks it. The headers are pairs of names and values.
func page(t *testing.T, url string, status int, text string, headers ...string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	harness.Eventually(t, url+" has loaded", func() bool {
		reply, err := http.DefaultClient.Do(request)
		check(t, err)
		defer func() { _ = reply.Body.Close() }()
		body, err := io.ReadAll(reply.Body)
		check(t, err)
		if strings.Contains(string(body), "Loading the fleet") {
			return false
		}
		if reply.StatusCode != status || !strings.Contains(string(body), text) {
			t.Errorf("%s with %q: want %d and %q, got %d\n%s", url, headers, status, text, reply.StatusCode, body[max(0, strings.Index(string(body), "<main")):])
		}
		return true
	})
}

func TestTheConsoleOfAFileExplainsAndNamesMistakes(t *testing.T) {
	url := startConsole(t, "console --http 127.0.0.1:0 --fleet "+incident)
	for _, c := range []struct {
		path   string
		status int
		text   string
	}{
		{"/?q=+Compute-2+", 200, "1 of 6 nodes"},
		{"/?q=web-1", 200, "Instance web-1 is on"},
		{"/?q=nothing", 200, "No node matches"},
		{"/decisions?outcome=refused", 200, ">db-2<"},
		{"/decisions?project=nobody", 200, "No recent decision matches"},
		{"/decision?id=db-2&host=compute-3", 200, "Every filter that compute-3 fails"},
		{"/decision?id=web-1&host=nowhere", 200, "the fleet had no host"},
		{"/decision?id=unheard-of", 404, "no decision about"},
		{"/host?name=nowhere", 404, "has reported"},
		{"/try?vcpus=1&ram=1G&extra-spec=trait:CUSTOM_X%3Drequired%0D%0A%0D%0Aa%3Db", 200, "refused by TraitsFilter"},
		{"/try?vcpus=1&ram=lots", 400, "such as 2048 or 8G"},
		{"/plans?goal=drain", 400, "choose some hosts"},
		{"/plans?goal=failure&hosts=compute-22", 400, "compute-2&#34;"},
	} {
		page(t, url+c.path, c.status, c.text)
	}
	expect(t, "console --http 127.0.0.1:0 --fleet -", 2, "a plain file")
}

func TestAHostCountsInEveryGroupThatItIsIn(t *testing.T) {
	var projects []string
	for i := range 40 {
		projects = append(projects, fmt.Sprintf("p%02d", i))
	}
	scenario := node("a", "") + fmt.Sprintf(`{"subject": "nova.scheduler.update_aggregates", "data": {"aggregates": [`+
		`{"name": "x", "hosts": ["a"], "metadata": {"filter_tenant_id": %q}}]}}`, strings.Join(projects, ","))
	url := startConsole(t, "console --http 127.0.0.1:0 --fleet "+harness.WriteFile(t, "fleet.jsonl", scenario))
	fetch(t, url+"/?by=filter_tenant_id").says("p39 1 up")
}

func TestHostsGoDownInTheConsoleThoughNoWorkerIsLeft(t *testing.T) {
	d := deploy(t, "a")
	d.expect(small+"--id x --extra-spec hw:cpu_polcy=dedicated", 0)
	url := startConsole(t, "console --http 127.0.0.1:0 --set DEFAULT.service_down_time=8 --nats "+d.url)
	d.stop()
	d.read("explain x", 0, "warning: flavor.extra_specs.hw:cpu_polcy")
	page(t, url+"/decision?id=x", 200, "nothing reads it")
	harness.Eventually(t, "the host is down", func() bool { return strings.Contains(fetch(t, url).text(), "0 up , 1 down") })
}

func TestTheConsoleChecksItsTokenAndTheHostHeader(t *testing.T) {
	open := startConsole(t, "console --http 127.0.0.1:0 --nats "+deploy(t, "a").url)
	page(t, open, 200, "1 up", "Host", "LOCALHOST:1")
	page(t, open, 403, "--console-host", "Host", "console.example")
	page(t, open, 403, "not load it", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image")

	closed := startConsole(t, "console --http 127.0.0.1:0 --console-token secret --console-host console.example --fleet "+incident)
	page(t, closed, 401, "token")
	page(t, closed, 401, "token", "Authorization", "Bearer secre")
	page(t, closed, 200, "compute-1", "Authorization", "Bearer secret", "Host", "console.example")
	page(t, strings.Replace(closed, "//", "//anyone:secret@", 1), 200, "compute-1")
	expect(t, "console --http 0.0.0.0:0 --fleet "+incident, 2, "needs --console-token")
}

func TestWithoutATokenServeKeepsItsMetricsButNotItsConsoleBehindAProxy(t *testing.T) {
	address := harness.FreeAddress(t)
	start(t, "serve --listen 127.0.0.1:0 --console-host console.example --data "+t.TempDir()+" --http "+address).await(t, "serving /metrics")
	page(t, "http://"+address, 403, "needs --console-token")
	page(t, "http://"+address+"/metrics", 200, "novasched_ready", "Host", "prometheus.example")
}

func TestTheDemosConsoleShowsWhatHappenedBeforeItWasOpened(t *testing.T) {
	address := harness.FreeAddress(t)
	url := startConsole(t, "demo --http "+address+" --listen "+harness.FreeAddress(t))
	if url != "http://"+address {
		t.Errorf("the console is at %s, not at %s", url, address)
	}
	page(t, url+"/decisions", 200, ">db-2<")
	page(t, url+"/decision?id=db-2", 200, "Ranking")
	page(t, url+"/decision?id=nobody", 404, "no decision about")
	page(t, url+"/reservations", 200, "0 used, 6 held")
}
