//go:build linux

// Package packaging tests what make dist builds, around the harness's program.
package packaging

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const version = "v1.2.3-rc1"

// run returns what a program prints, and fails the test unless it succeeds.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := harness.Command(t, program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		harness.Need(t, err == nil, program)
	}
}

func TestWhatMakeDistBuilds(t *testing.T) {
	need(t, "dpkg-deb", "update-ca-certificates")
	dist := t.TempDir()
	script := filepath.Join(harness.Current.Source(t), "docs/deploy/dist.sh")
	run(t, "env", "VERSION="+version, "DIST="+dist, "PROGRAM="+harness.Binary(t), script)
	if sums := run(t, "env", "-C", dist, "sha256sum", "--check", "SHA256SUMS"); strings.Count(sums, ": OK") != 3 {
		t.Errorf("the checksums are not of an archive, a package and an image:\n%s", sums)
	}
	t.Run("the package installs, and its units' commands place an instance", func(t *testing.T) {
		testPackage(t, filepath.Join(dist, "novasched_1.2.3~rc1_"+runtime.GOARCH+".deb"))
	})
	t.Run("the image's contents serve as its user", func(t *testing.T) {
		testImage(t, filepath.Join(dist, fmt.Sprintf("novasched-%s-linux-%s.oci.tar", version, runtime.GOARCH)))
	})
}

func testPackage(t *testing.T, file string) {
	need(t, "systemd-analyze")
	harness.Need(t, os.Getuid() == 0, "root, for dpkg")
	root := t.TempDir()
	dpkg := func(args ...string) {
		run(t, "dpkg", append([]string{"--root", root, "--log", os.DevNull, "--force-script-chrootless", "--force-unsafe-io"}, args...)...)
	}
	dpkg("--install", file)
	config := filepath.Join(root, "etc/novasched/novasched.conf")
	edited := read(t, config) + "# The operator's own line.\n"
	if err := os.WriteFile(config, []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}

	address := harness.FreeAddress(t)
	url := "nats://" + address
	usage := harness.WriteFile(t, "usage.json", `{"instance_sizes": []}`)
	worker := commandOfUnit(t, root, "novasched", "--listen", address, "--http", harness.FreeAddress(t), "--data", t.TempDir())
	agent := commandOfUnit(t, root, "novasched-agent", "--nats", url, "--host", "node-1", "--usage", usage)
	harness.Launch(t, worker[0], worker[1:]...)
	harness.Launch(t, agent[0], agent[1:]...)
	harness.Eventually(t, "an instance is placed on the agent's node", func() bool {
		return strings.Contains(harness.Run(t, "schedule", "--vcpus", "1", "--ram", "64", "--nats", url).Stdout, "node-1")
	})

	// The OpenStack lab tests the bridge. Here it need only get as far as a nova.conf that names no cloud.
	bridge := commandOfUnit(t, root, "novasched-openstack", "--config", harness.WriteFile(t, "nova.conf", ""))
	if output, err := harness.Command(t, bridge[0], bridge[1:]...).CombinedOutput(); err == nil || !strings.Contains(string(output), "connection") {
		t.Errorf("the bridge did not miss its database: %v\n%s", err, output)
	}

	dpkg("--remove", "novasched")
	if _, err := os.Stat(worker[0]); err == nil || read(t, config) != edited {
		t.Error("removing the package must take the program away, and leave the configuration")
	}
}

var execStart = regexp.MustCompile(`(?m)^ExecStart=(.*) \$[A-Z]+_OPTIONS$`)

// commandOfUnit has systemd check an installed unit, and returns its command with the given options.
// Both see the unit with its paths below the root that it was installed in.
func commandOfUnit(t *testing.T, root, name string, options ...string) []string {
	unit := read(t, filepath.Join(root, "usr/lib/systemd/system", name+".service"))
	unit = strings.NewReplacer("=/usr/bin/", "="+root+"/usr/bin/", " /etc/novasched/", " "+root+"/etc/novasched/").Replace(unit)
	if complaints := run(t, "systemd-analyze", "verify", harness.WriteFile(t, name+".service", unit)); strings.Contains(complaints, name) {
		t.Errorf("systemd objects to %s:\n%s", name, complaints)
	}
	found := execStart.FindStringSubmatch(unit)
	if found == nil || !strings.HasPrefix(found[1], root) {
		t.Fatalf("%s does not start the package's program with options from a variable:\n%s", name, unit)
	}
	return append(strings.Fields(found[1]), options...)
}

// process is the part of a container's config.json that says what to run.
type process struct {
	Args, Env []string
	Cwd       string
	User      struct{ UID, GID int }
}

func testImage(t *testing.T, file string) {
	need(t, "umoci", "unshare", "ldd")
	harness.Need(t, os.Getuid() == 0, "root, to change the root folder")
	layout := t.TempDir()
	bundle := filepath.Join(t.TempDir(), "bundle")
	run(t, "tar", "-C", layout, "-xf", file)
	run(t, "umoci", "unpack", "--image", layout+":"+version, bundle) // it checks every digest
	var config struct{ Process process }
	if err := json.Unmarshal([]byte(read(t, filepath.Join(bundle, "config.json"))), &config); err != nil {
		t.Fatal(err)
	}
	p := config.Process
	root := filepath.Join(bundle, "rootfs")
	if p.User.UID == 0 || strings.Count(read(t, root+"/etc/ssl/certs/ca-certificates.crt"), "\n-----BEGIN CERTIFICATE-----\n") < 50 {
		t.Errorf("the image runs as user %d, or lacks the certificate authorities", p.User.UID)
	}
	addLibraries(t, root)

	address := harness.FreeAddress(t)
	enter := []string{"unshare", "--root", root, "--wd", p.Cwd, "--setuid", fmt.Sprint(p.User.UID), "--setgid", fmt.Sprint(p.User.GID)}
	harness.Launch(t, "env", slices.Concat([]string{"-i"}, p.Env, enter, p.Args, []string{"--listen", address})...)
	harness.Eventually(t, "the worker stores an aggregate", func() bool {
		return harness.Run(t, "aggregate", "set", "rack-1", "--nats", "nats://"+address).Code == 0
	})
	if stored, _ := filepath.Glob(filepath.Join(root, "var/lib/novasched/novasched-data/*")); len(stored) == 0 {
		t.Error("the data is not in the image's volume")
	}
}

// addLibraries lends the image the C library. A release's program is static, but the harness's is not if there is a C compiler.
func addLibraries(t *testing.T, root string) {
	needed, _ := exec.Command("ldd", harness.Binary(t)).Output() // it fails for a static program
	for _, word := range strings.Fields(string(needed)) {
		if filepath.IsAbs(word) {
			run(t, "install", "-D", word, filepath.Join(root, word))
		}
	}
}
