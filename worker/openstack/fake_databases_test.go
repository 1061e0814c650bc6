package openstack

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
)

// These methods keep the contract of *database.Nova by comparing whole clouds. The lab's tests hold the real one to it.

// cloud is the fake's databases as they are now.
func (f *fake) cloud() *database.Cloud {
	cell := database.Cell{UUID: recordedCell, Services: maps.Clone(f.hosts), Instances: slices.Clone(f.instances)}
	cloud := &database.Cloud{Mapped: map[string]bool{}}
	for _, host := range slices.Sorted(maps.Keys(f.hosts)) {
		cloud.Mapped[host] = true
		cell.Nodes = append(cell.Nodes, database.Node{UUID: "p-" + host, Report: messages.NodeReport{
			Host: host, Node: host, Cell: recordedCell, VCPUs: 64, MemoryMB: fakeMemoryMB, LocalGB: 1000,
			CPUAllocationRatio: 1, RAMAllocationRatio: 1, DiskAllocationRatio: 1, SupportedInstances: [][3]string{{"x86_64", "qemu", "hvm"}},
		}})
	}
	cloud.Cells = []database.Cell{cell}
	if f.shape != nil {
		f.shape(cloud)
	}
	if f.away != nil {
		cloud.Cells[0] = database.Cell{UUID: recordedCell, Away: f.away}
	}
	if f.last != nil {
		cloud.Version = f.last.Version
		if !maps.Equal(cloud.Cells[0].Services, f.last.Cells[0].Services) || !reflect.DeepEqual(cloud.Aggregates, f.last.Aggregates) {
			cloud.Version++
		}
	}
	return cloud
}

func (f *fake) Read(context.Context) (*database.Cloud, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reads = append(f.reads, "all")
	f.last = f.cloud()
	return f.last, nil
}

func (f *fake) ReadHosts(_ context.Context, hosts []string) (*database.Cloud, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(hosts) > 0 {
		f.reads = append(f.reads, strings.Join(slices.Sorted(slices.Values(hosts)), "+"))
	}
	now := f.cloud().Cells[0]
	cloud := *f.last
	cell := cloud.Cells[0]
	cell.Nodes = slices.DeleteFunc(now.Nodes, func(n database.Node) bool { return !slices.Contains(hosts, n.Report.Host) })
	cell.Instances = slices.DeleteFunc(now.Instances, func(i database.Instance) bool { return !slices.Contains(hosts, i.Host) })
	cloud.Cells = []database.Cell{cell}
	return &cloud, nil
}

// byHost gathers all that a cell has of each host.
func byHost(cell database.Cell) map[string][]any {
	rows := map[string][]any{}
	for _, node := range cell.Nodes {
		rows[node.Report.Host] = append(rows[node.Report.Host], node, cell.Services[node.Report.Host])
	}
	for _, i := range cell.Instances {
		rows[i.Host] = append(rows[i.Host], i)
	}
	for _, m := range cell.Migrations {
		rows[m.Source.Host] = append(rows[m.Source.Host], m)
		rows[m.Target.Host] = append(rows[m.Target.Host], m)
	}
	return rows
}

func (f *fake) Changes(context.Context) (changes database.Changes, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.searches++
	last, now := f.last, f.cloud()
	f.last = now
	changes.All = (last.Cells[0].Away == nil) != (now.Cells[0].Away == nil)
	if !reflect.DeepEqual(last.Aggregates, now.Aggregates) {
		changes.Aggregates = &now.Aggregates
	}
	before, after := byHost(last.Cells[0]), byHost(now.Cells[0])
	for _, host := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if !reflect.DeepEqual(before[host], after[host]) {
			changes.Hosts = append(changes.Hosts, host)
		}
	}
	return changes, nil
}

func (f *fake) Unchanged(_ context.Context, version int, hosts []string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.cloud()
	return version == f.last.Version && reflect.DeepEqual(now.Aggregates, f.last.Aggregates) && !slices.ContainsFunc(hosts, func(host string) bool {
		return now.Cells[0].Services[host] != f.last.Cells[0].Services[host]
	})
}
