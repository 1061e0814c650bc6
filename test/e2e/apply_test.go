package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

// platform is a made-up VM manager with the hosts a, b and c. Its move command leaves
// each move in a folder, and waits there until the test has made the move and says how to exit.
type platform struct {
	*testing.T
	url, folder string
	client      *client.Client
	// hostOf says where each instance is.
	hostOf map[string]string
}

const spoolingCommand = `cat >"$SPOOL/$$.new"; mv "$SPOOL/$$.new" "$SPOOL/$$.move"
until [ -s "$SPOOL/$$.exit" ] || [ ! -d "$SPOOL" ]; do sleep 0.02; done; exit "$(cat "$SPOOL/$$.exit")"`

func startPlatform(t *testing.T, hostOf map[string]string) *platform {
	server := harness.Serve(t)
	p := &platform{T: t, url: server.URL, folder: t.TempDir(), client: client.New(harness.Connect(t, server.URL)), hostOf: hostOf}
	t.Setenv("SPOOL", p.folder)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	p.report()
	p.beat()
	go func() {
		for t.Context().Err() == nil {
			time.Sleep(300 * time.Millisecond)
			p.beat()
		}
	}()
	return p
}

func (p *platform) beat() {
	for _, host := range []string{"a", "b", "c"} {
		_ = p.client.Heartbeat(p.Context(), host) // It fails only as the test ends.
	}
}

func (p *platform) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *platform) report() {
	for _, host := range []string{"a", "b", "c"} {
		report := messages.NodeReport{Host: host, VCPUs: 16, MemoryMB: 16384}
		for id, at := range p.hostOf {
			if at == host {
				report.VCPUsUsed++
				report.MemoryMBUsed += 1024
				report.InstanceSizes = append(report.InstanceSizes, messages.InstanceSize{InstanceUUID: id, VCPUs: 1, MemoryMB: 1024})
			}
		}
		p.check(p.client.Report(p.Context(), report))
	}
}

func (p *platform) args(more ...string) []string {
	return append([]string{"plan"}, append(more, "--apply", "--nats", p.url, "--move-command", spoolingCommand)...)
}

func (p *platform) launch(args ...string) *harness.Process {
	return harness.Launch(p.T, harness.Binary(p.T), p.args(append(args, "--yes")...)...)
}

type spooledMove struct {
	InstanceUUID string `json:"instance_uuid"`
	Kind         string
	From, To     messages.NodeName
	path         string
}

// poll returns a move that has been started and not seen yet, or nil. The move must have its claim.
func (p *platform) poll() *spooledMove {
	p.Helper()
	paths := must(filepath.Glob(p.folder + "/*.move"))
	if len(paths) == 0 {
		return nil
	}
	move := &spooledMove{path: strings.TrimSuffix(paths[0], ".move")}
	p.check(json.Unmarshal(must(os.ReadFile(paths[0])), move))
	p.check(os.Remove(paths[0]))
	if p.hostOf[move.InstanceUUID] != move.From.Host || !slices.Contains(p.claims(), move.InstanceUUID+" on "+move.To.Host) {
		p.Fatalf("%+v is not where it is moved from, or not among the claims %q", move, p.claims())
	}
	return move
}

func (p *platform) next() (move *spooledMove) {
	p.Helper()
	harness.Eventually(p.T, "a move starts", func() bool {
		move = p.poll()
		return move != nil
	})
	return move
}

func (p *platform) finish(move *spooledMove, code int) {
	if code == 0 {
		p.hostOf[move.InstanceUUID] = move.To.Host
		p.report()
	}
	p.check(os.WriteFile(move.path+".exit", fmt.Append(nil, code), 0o600))
}

// serve makes every move until the run has ended with a code, and counts them. The run must leave no claim.
func (p *platform) serve(run *harness.Process, code int) (moves int) {
	p.Helper()
	harness.Eventually(p.T, "the run ends", func() bool {
		if move := p.poll(); move != nil {
			moves++
			p.finish(move, 0)
		}
		return !run.Running()
	})
	if run.Wait() != code || len(p.claims()) > 0 {
		p.Fatalf("exit %d, with the claims %q", run.Wait(), p.claims())
	}
	return moves
}

func (p *platform) claims() (claims []string) {
	for claim, err := range p.client.Claims(p.Context(), messages.Query{}) {
		p.check(err)
		claims = append(claims, claim.InstanceUUID+" on "+claim.Host)
	}
	return claims
}

func (p *platform) disabled() (hosts string) {
	for row, err := range p.client.Hosts(p.Context(), messages.Query{}) {
		p.check(err)
		if row.Disabled {
			hosts += row.Host
		}
	}
	return hosts
}

func TestADrainGoesOnAfterCtrlCAndAfterAKill(t *testing.T) {
	p := startPlatform(t, map[string]string{"one": "a", "two": "a", "$(three)": "a"})
	if asked := harness.Run(t, p.args("drain", "a")...); asked.Code != 1 || !strings.Contains(asked.Stdout, "3 moves") || p.disabled() != "" {
		t.Fatalf("without an answer: %+v", asked)
	}

	run := p.launch("drain", "a")
	first := p.next()
	run.Signal(os.Interrupt)
	harness.Eventually(t, "it is stopping", func() bool { return strings.Contains(run.Log(), "interrupted") })
	p.finish(first, 0)
	if moves := p.serve(run, 1); moves != 0 || !strings.Contains(run.Log(), "has not been moved yet") {
		t.Fatalf("%d more moves after Ctrl-C", moves)
	}

	run.Start()
	second := p.next()
	run.Kill()
	run.Start()
	harness.Eventually(t, "it goes on", func() bool { return strings.Contains(run.Log(), "Moves under way: 1") })
	p.finish(second, 0)
	if moves := p.serve(run, 0); moves != 1 || p.disabled() != "a" {
		t.Fatalf("%d more moves after the kill, and %q is disabled", moves, p.disabled())
	}
}

func TestAMoveThatHangsIsMadeToAnotherTarget(t *testing.T) {
	p := startPlatform(t, map[string]string{"one": "a"})
	run := p.launch("drain", "a", "--move-timeout", "10s", "--format", "json")
	hung := p.next()
	p.serve(run, 0)
	var events []string
	for line := range strings.Lines(run.Log()) {
		var event struct{ Event string }
		if json.Unmarshal([]byte(line), &event) == nil && event.Event != "output" {
			events = append(events, event.Event)
		}
	}
	const want = "plan wave_began host_disabled move_started move_failed move_started move_made host_empty result"
	if got := strings.Join(events, " "); got != want || p.hostOf["one"] == hung.To.Host {
		t.Fatalf("it is on %s after: %s", p.hostOf["one"], got)
	}
}

func TestARollingPassMaintainsEachHostOnceAndEnablesOnlyItsOwn(t *testing.T) {
	p := startPlatform(t, map[string]string{"one": "a", "two": "b"})
	p.check(p.client.UpdateService(t.Context(), messages.UpdateService{Host: "c", Disabled: new(true), DisabledReason: new("a bad fan")}))
	run := p.launch("rolling", "--host-command", `echo "$NOVASCHED_HOST" >>"$SPOOL/maintained"`, "--state", p.folder+"/state")
	p.serve(run, 0)
	run.Start()
	again := p.serve(run, 0)
	maintained := slices.Sorted(strings.FieldsSeq(string(must(os.ReadFile(p.folder + "/maintained")))))
	if !slices.Equal(maintained, []string{"a", "b", "c"}) || p.disabled() != "c" || again != 0 {
		t.Fatalf("%q were maintained, %q is disabled, and the repeat made %d moves", maintained, p.disabled(), again)
	}
}

func TestInstancesAreRestartedOnlyAfterTheFence(t *testing.T) {
	p := startPlatform(t, map[string]string{"one": "a"})
	p.serve(p.launch("failures", "a"), 1)
	p.serve(p.launch("failures", "a", "--fence-command", "false"), 1)
	run := p.launch("failures", "a", "--fence-command", `touch "$SPOOL/$NOVASCHED_HOST.off"`)
	move := p.next()
	if _, err := os.Stat(p.folder + "/a.off"); err != nil || move.Kind != "restart" {
		t.Fatalf("%+v: %v", move, err)
	}
	p.finish(move, 0)
	p.serve(run, 0)
}

func TestApplyRefusesWhatCannotWork(t *testing.T) {
	for args, words := range map[string]string{
		"drain a --apply":                                        "needs a way to move",
		"drain a --yes":                                          "--yes needs --apply",
		"drain a --apply --fleet f":                              "excludes --fleet",
		"drain a --apply --via exec":                             "needs --move-command",
		"drain a --apply --via ssh":                              "must be openstack, libvirt or exec",
		"drain a --apply --move-command=":                        "is empty",
		"drain a --apply --move-command true --parallel 0":       "at least 1",
		"drain a --apply --libvirt-uri test:///default":          "with {host} in it",
		"failures --each host --apply":                           "name the hosts",
		"failures a --apply --libvirt-uri test://{host}/default": "use --move-command",
	} {
		expectExit(t, 2, words, append([]string{"OS_AUTH_URL=", "OS_CLOUD=", "plan"}, strings.Fields(args)...)...)
	}
}
