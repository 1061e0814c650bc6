// Package openstack runs novasched against a real OpenStack control plane: the
// lab in the folder lab. Its tests have the build tag openstack; the benchmarks use it too.
package openstack

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the driver for SQL

	"github.com/novasched/novasched/test/harness"
)

// Lab is a running lab.
type Lab struct {
	// Conf is the path of its nova.conf, Cert that of the certificate of its TLS ports, and Password that of all its accounts.
	Conf, Cert, Password string
	// Debian is the release that it runs on, which the variable DEBIAN chooses.
	Debian string
	// Env holds the OS_* variables of its administrator, as NAME=value.
	Env []string

	script, dir, token string
	port               int
	database           *sql.DB
}

// These are offsets from the lab's first port.
const (
	Keystone = iota
	Placement
	Compute
	Glance
	Neutron
	Rabbit
	Database
	_
	RabbitTLS
	portSpan = 16
)

// Start installs and starts a fresh lab without a scheduler, and wipes it when t ends.
// If LAB_DIR names the folder of a lab that is up, it uses that one and leaves it running.
// The flags go to the lab's script.
func Start(t testing.TB, flags ...string) *Lab {
	t.Helper()
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatal(err)
	}
	l := &Lab{script: filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "test/openstack/lab"), dir: os.Getenv("LAB_DIR")}
	if l.dir == "" {
		l.dir = t.TempDir()
		l.Run(t, append(flags, "install")...)
		t.Cleanup(func() { l.Run(t, "down", "--wipe") })
		l.Run(t, append(flags, "--port", fmt.Sprint(freePorts(t)), "up", "--no-scheduler")...)
	}
	var settings struct {
		Port     int
		Password string
		Debian   string
	}
	saved, err := os.ReadFile(filepath.Join(l.dir, "state/lab.json"))
	if err != nil || json.Unmarshal(saved, &settings) != nil {
		t.Fatalf("%s holds no lab: %v", l.dir, err)
	}
	l.port, l.Password = settings.Port, settings.Password
	l.Debian = settings.Debian
	l.Conf, l.Cert = filepath.Join(l.dir, "state/etc/nova.conf"), filepath.Join(l.dir, "state/etc/tls.crt")
	for line := range strings.Lines(l.Run(t, "env")) {
		l.Env = append(l.Env, strings.TrimSpace(strings.TrimPrefix(line, "export ")))
	}
	l.database, err = sql.Open("mysql", fmt.Sprintf("lab:%s@tcp(%s)/?multiStatements=true", l.Password, l.Address(Database)))
	if err != nil {
		t.Fatal(err)
	}
	l.database.SetMaxIdleConns(0) // the database is restarted
	l.logIn(t)
	return l
}

// freePorts finds a run of free ports below those that the harness hands out.
func freePorts(t testing.TB) int {
	for range 100 {
		first, free := 10000+portSpan*rand.IntN(120), 0
		for port := first; port < first+portSpan; port++ {
			if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil && listener.Close() == nil {
				free++
			}
		}
		if free == portSpan {
			return first
		}
	}
	t.Fatal("no free ports")
	return 0
}

// Run runs a command of the lab's script, and returns its output.
func (l *Lab) Run(t testing.TB, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command("/usr/bin/python3", append([]string{"-B", l.script, "--dir", l.dir}, args...)...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("lab %s: %v\n%s%s", args, err, output, &stderr)
	}
	return string(output)
}

// SQL runs statements, and returns the first value of the first row, or "" if there is none.
func (l *Lab) SQL(t testing.TB, statements string) (value string) {
	t.Helper()
	err := l.database.QueryRow(statements).Scan(&value)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		t.Fatalf("%s: %v", statements, err)
	}
	return value
}

// Address is the HOST:PORT of a service.
func (l *Lab) Address(service int) string { return fmt.Sprint("127.0.0.1:", l.port+service) }

// JSON is a JSON map.
type JSON = map[string]any

func (l *Lab) logIn(t testing.TB) {
	domain := JSON{"id": "default"}
	response, _ := l.send(t, Keystone, "POST", "/v3/auth/tokens", JSON{"auth": JSON{
		"identity": JSON{"methods": []string{"password"}, "password": JSON{"user": JSON{"name": "admin", "password": l.Password, "domain": domain}}},
		"scope":    JSON{"project": JSON{"name": "admin", "domain": domain}},
	}})
	l.token = response.Get("X-Subject-Token")
}

// Token is the administrator's token, which Nova puts in each call that the tests cause.
func (l *Lab) Token() string { return l.token }

// API calls a service as the administrator, and decodes the answer into the last argument, if there is one.
// It fails the test on any error but 404.
func (l *Lab) API(t testing.TB, service int, method, path string, body any, answer ...any) (found bool) {
	t.Helper()
	if service == Compute {
		path = "/v2.1" + path
	}
	_, content := l.send(t, service, method, path, body)
	if content != nil && len(answer) > 0 {
		if err := json.Unmarshal(content, answer[0]); err != nil {
			t.Fatalf("%s %s: %v", method, path, err)
		}
	}
	return content != nil
}

// send returns no content for 404.
func (l *Lab) send(t testing.TB, service int, method, path string, body any) (http.Header, []byte) {
	t.Helper()
	var payload []byte
	if body != nil {
		payload, _ = json.Marshal(body)
	}
	request, err := http.NewRequest(method, "http://"+l.Address(service)+path, bytes.NewReader(payload))
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true // the services are restarted
	request.Header = http.Header{
		"X-Auth-Token": {l.token}, "Content-Type": {"application/json"}, "Accept": {"application/json"},
		"Openstack-Api-Version": {map[int]string{Compute: "compute 2.87", Placement: "placement 1.36"}[service]},
	}
	response, err := (&http.Client{Timeout: 2 * harness.Patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusNotFound {
		return response.Header, nil
	} else if err != nil || response.StatusCode >= 400 {
		t.Fatalf("%s %s: %s: %s %v", method, path, response.Status, content, err)
	}
	return response.Header, content
}

// UseNova runs nova-scheduler until t ends.
func (l *Lab) UseNova(t testing.TB) {
	t.Helper()
	t.Cleanup(func() { l.Run(t, "stop", "scheduler") })
	l.Run(t, "start", "scheduler")
	// Without a queue, the broker would drop the calls that come before nova-scheduler has started.
	caller := l.Caller(t, "")
	harness.Eventually(t, "nova-scheduler consumes", func() bool { return caller.Consumers(t) > 0 })
}

// Launch starts `novasched openstack COMMAND` on the lab's nova.conf, and does not wait for it.
// conf is the text of a further configuration file. Without --nats the process embeds a server.
func (l *Lab) Launch(t testing.TB, command, conf string, args ...string) *harness.Process {
	t.Helper()
	http := harness.FreeAddress(t)
	url := ""
	data := ""
	if len(args) > 1 && args[0] == "--nats" {
		url = args[1]
	} else {
		listen := harness.FreeAddress(t)
		url, data = "nats://"+listen, t.TempDir()
		args = append(args, "--listen", listen, "--data", data)
	}
	p := harness.Launch(t, harness.Binary(t), append([]string{
		"openstack", command, "--config", l.Conf, "--config", harness.WriteFile(t, "more.conf", conf), "--http", http, "--log-level", "debug",
	}, args...)...)
	p.URL = url
	p.HTTP = "http://" + http
	p.Data = data
	return p
}

// Serve is Launch for serve, and waits until calls are taken.
func (l *Lab) Serve(t testing.TB, conf string, args ...string) *harness.Process {
	t.Helper()
	return Ready(t, l.Launch(t, "serve", conf, args...))
}

// Ready waits until a process that Launch started is ready.
func Ready(t testing.TB, p *harness.Process) *harness.Process {
	t.Helper()
	harness.Eventually(t, p.String()+" is ready", func() bool {
		if !p.Running() {
			t.Fatalf("%s ended", p)
		}
		status, _ := p.Get("/readyz")
		return status == http.StatusOK
	})
	return p
}
