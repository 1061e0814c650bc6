package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// lookUp returns a directory, without aggregates, in which to find the names. It
// spares a large fleet the whole listing when it is given just one host's exact name.
func (a Admin) lookUp(ctx context.Context, names []string) (*fleet.Directory, error) {
	if len(names) == 1 && messages.CheckHost(names[0]) == nil {
		nodes, err := Collect(a.Client.Hosts(ctx, messages.Query{Host: names[0], Detail: true}))
		if err != nil || len(nodes) > 0 {
			return &fleet.Directory{Nodes: nodes}, err
		}
	}
	nodes, err := Collect(a.Client.Hosts(ctx, messages.Query{Detail: true}))
	return &fleet.Directory{Nodes: nodes}, err
}

// hostsNamed returns the hosts that names stand for, sorted and distinct. A host may be named before
// its first report, but a typing error is likelier, so that gets a warning.
func (a Admin) hostsNamed(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	d, err := a.lookUp(ctx, names)
	if err != nil {
		return nil, err
	}
	found, unknown := d.Find(names)
	for _, name := range unknown {
		if err := messages.CheckHost(name); err != nil {
			return nil, config.Mistakef("host: %w", err)
		}
		isNode := func(row messages.HostRow) bool { return row.Node == name }
		if strings.Contains(name, "/") || slices.ContainsFunc(d.Nodes, isNode) {
			return nil, d.Unknown(name)
		}
	}
	a.warnOfUnknown(d, unknown)
	hosts := unknown
	nodesOf, namedOf := map[string]int{}, map[string]int{}
	for _, row := range d.Nodes {
		nodesOf[row.Host]++
	}
	for _, name := range found {
		hosts = append(hosts, name.Host)
		if name.Node != "" {
			namedOf[name.Host]++
		}
	}
	hosts = distinct(hosts)
	for _, host := range hosts {
		if n := namedOf[host]; n > 0 && n < nodesOf[host] {
			a.Warnings.Add(fmt.Sprintf("this applies to the whole host %s, which has %s", host, view.Count(nodesOf[host], "node")))
		}
	}
	return hosts, nil
}

func (a Admin) warnOfUnknown(d *fleet.Directory, unknown []string) {
	const most = 5
	byLowerCase := map[string]string{}
	for _, row := range d.Nodes {
		byLowerCase[strings.ToLower(row.Host)] = row.Host
	}
	others := 0
	for _, name := range unknown {
		if host := byLowerCase[strings.ToLower(name)]; host != "" {
			// These are a worker's words for a member of an aggregate, so that the warning is printed once.
			a.Warnings.Add(fmt.Sprintf("%q is no host, but %q is; names of hosts must match in case", name, host))
			continue
		}
		others++
		if others <= most {
			a.Warnings.Add("so far, " + d.Unknown(name).Error())
		}
	}
	if others > most {
		a.Warnings.Add(fmt.Sprintf("so far, %d more of the names are no host's", others-most))
	}
}

// distinct returns the names sorted, and each once.
func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
