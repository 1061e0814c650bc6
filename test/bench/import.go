package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/novasched/novasched/test/harness"
)

// serverEntry is one server of GET /servers/detail, with about as much beside what import reads as Nova gives.
const serverEntry = `{"id": "00000000-0000-4000-8000-%012[1]d", "name": "server-%[1]d", "status": "ACTIVE", "tenant_id": "project-%[2]d",
"user_id": "9f0c6a1be2d54c0f8a3b7d1e5c2f4a68", "hostId": "%056[1]d", "created": "2026-01-01T00:00:00Z", "updated": "2026-01-01T00:00:00Z",
"flavor": {"original_name": "m1.%[3]d", "vcpus": %[3]d, "ram": 2048, "disk": 20, "ephemeral": 0, "swap": 0, "extra_specs": {"hw_rng:allowed": "True"}},
"image": {"id": "00000000-0000-4000-9000-%012[3]d", "links": [{"rel": "bookmark", "href": "https://nova.example.org/images/%012[3]d"}]},
"addresses": {"private": [{"version": 4, "addr": "10.0.0.1", "OS-EXT-IPS:type": "fixed", "OS-EXT-IPS-MAC:mac_addr": "fa:16:3e:00:00:01"}]},
"links": [{"rel": "self", "href": "https://nova.example.org/v2.1/servers/%[1]d"}, {"rel": "bookmark", "href": "https://nova.example.org/servers/%[1]d"}],
"metadata": {"role": "web"}, "accessIPv4": "", "accessIPv6": "", "progress": 0, "config_drive": "", "key_name": "deploy", "locked": false, "tags": [],
"OS-DCF:diskConfig": "MANUAL", "OS-EXT-AZ:availability_zone": "nova", "OS-EXT-SRV-ATTR:host": "cmp%[2]d", "OS-EXT-SRV-ATTR:hypervisor_hostname": "cmp%[2]d",
"OS-EXT-SRV-ATTR:instance_name": "instance-%08[1]x", "OS-EXT-STS:task_state": null, "OS-EXT-STS:vm_state": "active", "OS-EXT-STS:power_state": 1,
"OS-SRV-USG:launched_at": "2026-01-01T00:00:00.000000", "OS-SRV-USG:terminated_at": null, "os-extended-volumes:volumes_attached": [],
"security_groups": [{"name": "default"}]}`

// serverList writes exports of hosts and of their servers, and returns the files and the size of the second.
func (b *bench) serverList(hosts, servers int) (files []string, size int) {
	var table strings.Builder
	for i := range hosts {
		fmt.Fprintf(&table, "cmp%d,64,262144\n", i)
	}
	file, err := os.Create(filepath.Join(b.TempDir(), "servers.json"))
	b.check(err)
	out, before := bufio.NewWriter(file), `{"servers": [`
	for i := range servers {
		written, _ := fmt.Fprint(out, before, fmt.Sprintf(serverEntry, i, i%hosts, 1+i%8)) // Flush reports the error
		size, before = size+written, ","
	}
	fmt.Fprintln(out, "]}")
	b.check(out.Flush())
	b.check(file.Close())
	return []string{harness.WriteFile(b, "hosts.csv", "host,vcpus,memory_mb\n"+table.String()), file.Name()}, size
}

func (b *bench) importServers() {
	servers := max(b.instances*78/1000, 2000)
	files, size := b.serverList(servers/30, servers)
	peakMB := func(v *harness.Version) float64 {
		var summary bytes.Buffer
		command := harness.Command(b, v.Binary(b), append([]string{"import"}, files...)...)
		command.Stderr = &summary
		b.check(command.Start())
		stop := watchMemory(command.Process.Pid)
		err := command.Wait()
		samples := stop()
		if err != nil || !strings.Contains(summary.String(), fmt.Sprintf("Instances described: %d.", servers)) {
			b.Fatalf("import: %v\n%s", err, &summary)
		}
		return samples.peakMB()
	}
	p := sideBySide(1, peakMB)
	b.figure(text("peak resident while importing %d servers from %d MB of JSON", servers, size/1e6), text("%.0f MB", p.ours), text("the release: %.0f MB", p.theirs))
}
