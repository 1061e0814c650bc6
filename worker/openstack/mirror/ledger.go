package mirror

import (
	"maps"
	"sync"
	"unique"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
)

// ledger knows where each instance was when its host was last read, and so which host to read when the instance changes.
// Only a refresh may use it, except for nodeOf.
type ledger struct {
	// mu is held to write residents, and to read it outside a refresh.
	mu        sync.RWMutex
	residents map[string]resident
	// byHost holds each host's instances.
	byHost map[string][]string
	// groupHosts holds the hosts on which each server group has had members since the last full reading.
	groupHosts map[string]map[string]bool
}

type resident struct {
	node unique.Handle[messages.NodeName]
	// described is the signature of the description that the deployment has, or 0.
	described uint64
}

// nodeOf returns the zero name for an instance that is on no host.
func (l *ledger) nodeOf(instance string) messages.NodeName {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if r, known := l.residents[instance]; known {
		return r.node.Value()
	}
	return messages.NodeName{}
}

// record takes a reading of some hosts, or of all if hosts is nil.
func (l *ledger) record(cloud *database.Cloud, hosts map[string]bool) {
	read := map[string]resident{}
	if hosts == nil {
		l.byHost = map[string][]string{}
		l.groupHosts = map[string]map[string]bool{}
	}
	var before []string
	for host := range hosts {
		before = append(before, l.byHost[host]...)
		delete(l.byHost, host)
	}
	for _, cell := range cloud.Cells {
		for _, i := range cell.Instances {
			node := unique.Make(messages.NodeName{Host: i.Host, Node: i.Node})
			read[i.UUID] = resident{node: node, described: l.residents[i.UUID].described}
			l.byHost[i.Host] = append(l.byHost[i.Host], i.UUID)
			l.recordMember(cloud.Groups[i.UUID], i.Host)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if hosts == nil {
		l.residents = read
		return
	}
	for _, id := range before {
		delete(l.residents, id)
	}
	maps.Copy(l.residents, read)
}

func (l *ledger) recordMember(group *messages.InstanceGroup, host string) {
	if group == nil {
		return
	}
	if l.groupHosts[group.UUID] == nil {
		l.groupHosts[group.UUID] = map[string]bool{}
	}
	l.groupHosts[group.UUID][host] = true
}

// setDescribed passes over an instance that is on no host.
func (l *ledger) setDescribed(instance string, signature uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r, known := l.residents[instance]; known {
		r.described = signature
		l.residents[instance] = r
	}
}

// formerHosts lists the hosts that a reading's instances were on, and that it does not cover.
func (l *ledger) formerHosts(cloud *database.Cloud, covered map[string]bool) (hosts []string) {
	for _, cell := range cloud.Cells {
		for _, i := range cell.Instances {
			if host := l.nodeOf(i.UUID).Host; host != "" && !covered[host] {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}
