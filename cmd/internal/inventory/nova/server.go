package nova

import (
	"cmp"

	"github.com/novasched/novasched/cmd/internal/inventory/sheet"
)

// server is an instance and where it runs.
type server struct{ id, host, node string }

func (in *Inventory) addServer(path string, r *sheet.Row) {
	s := server{r.Name("id"), r.Text("osextsrvattrhost", "host"), r.Text("osextsrvattrhypervisorhostname")}
	if s.host == "" && s.node == "" {
		in.notes.add("servers on no host were left out (only an administrator's `openstack server list --all-projects --long` shows hosts)", path)
		return
	}
	in.servers = append(in.servers, s)
}

// applyServers tries a server's host as a node too: the client's column holds either, by its version.
func (in *Inventory) applyServers() {
	byHost, byNode := map[string][]*node{}, map[string][]*node{}
	for _, n := range in.nodes {
		byHost[n.text("host")], byNode[n.name()] = append(byHost[n.text("host")], n), append(byNode[n.name()], n)
	}
	for _, s := range in.servers {
		nodes := byNode[cmp.Or(s.node, s.host)]
		if len(nodes) != 1 {
			nodes = byHost[s.host]
		}
		if len(nodes) == 1 {
			nodes[0].facts["instances"] = append(nodes[0].list("instances"), s.id)
		} else {
			in.notes.add("servers were left out whose host is not one node of these files", cmp.Or(s.node, s.host))
		}
	}
	for _, n := range in.nodes {
		if n.has("instances") {
			n.facts["instances"] = sortedSet(n.list("instances"))
		}
	}
}
