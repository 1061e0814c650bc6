package config_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/novasched/novasched/worker/config"
)

func TestReadNovaGivesSecretsThatLoadNeverHolds(t *testing.T) {
	dir := t.TempDir()
	files := []string{filepath.Join(dir, "nova.conf"), filepath.Join(dir, "site.yaml")}
	for i, text := range []string{`[DEFAULT]
my_ip = 10.0.0.5
transport_url = rabbit://nova:old@mq/
transport_url = rabbit://nova:s3cret@$my_ip:5672/
loop = $loop$loop
[Placement]
password = s3cret #2$$
username = "nova"
auth_url = http://${DEFAULT.my_ip}/$unset
region_name = one
`, "placement: {region_name: two$my_ip, insecure: true}\n"} {
		if err := os.WriteFile(files[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	nova, err := config.ReadNova(files, nil)
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{
		"DEFAULT.transport_url": "rabbit://nova:s3cret@10.0.0.5:5672/", "placement.password": "s3cret #2$", "placement.username": "nova",
		"placement.auth_url": "http://10.0.0.5/$unset", "placement.region_name": "two$my_ip", "placement.insecure": "true", "database.connection": "",
	} {
		section, name, _ := strings.Cut(key, ".")
		if got, set := nova.Get(section, name); got != want || set != (want != "") {
			t.Errorf("%s is %q (set: %t), want %q", key, got, set, want)
		}
	}
	if got, _ := nova.Get("DEFAULT", "loop"); len(got) > 1000 {
		t.Errorf("a cycle grew to %d bytes", len(got))
	}
	loaded, err := config.Load(config.Sources{Files: files})
	encoded, _ := json.Marshal([]any{nova, loaded.Settings, loaded.Problems})
	if shown := fmt.Sprintf("%s %v %#v %+v", encoded, nova, nova, loaded); err != nil || strings.Contains(shown, "s3cret") {
		t.Errorf("got %v, and a secret may show in %s", err, shown)
	}
}

func TestFoldersAndVariablesAreReadAsOsloConfigDoes(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"01-site.conf": "[scheduler]\nmax_attempts = 5\n[placement]\nusername = first\npassword = old",
		"02-last.conf": "[scheduler]\nmax_attempts = 7\n[placement]\nusername = last\n[filter_scheduler]\nhost_subset_size = 2",
		"03.conf.bak":  "[scheduler]\nmax_attempts = 9\n[placement]\nusername = backup",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	environ := []string{"OS_PLACEMENT__PASSWORD=new", "OS_FILTER_SCHEDULER__HOST_SUBSET_SIZE=4", "OS_DEFAULT__HOST=ctl"}
	nova, err := config.ReadNova([]string{dir}, environ)
	got := fmt.Sprint(nova.All("placement", "username"), nova.All("placement", "password"), nova.All("DEFAULT", "host"), err)
	if want := "[first last] [new] [ctl] <nil>"; got != want {
		t.Errorf("ReadNova gives %s, not %s", got, want)
	}
	loaded, err := config.Load(config.Sources{Files: []string{dir}, Environ: environ})
	got = fmt.Sprint(loaded.Settings["scheduler.max_attempts"], loaded.Settings["filter_scheduler.host_subset_size"], err)
	if want := "[7] [4] <nil>"; got != want {
		t.Errorf("Load gives %s, not %s", got, want)
	}
}
