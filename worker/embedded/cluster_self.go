package embedded

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// machine is what a member must know of the network to find itself among the members.
type machine struct {
	// addresses are those of this machine's interfaces.
	addresses []net.IP
	// lookUp returns nothing for a name that does not resolve. That of another member need not, until that member starts.
	lookUp func(host string) []net.IP
}

func thisMachine() (machine, error) {
	m := machine{lookUp: func(host string) []net.IP {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		found, _ := net.DefaultResolver.LookupIP(ctx, "ip", host)
		return found
	}}
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			m.addresses = append(m.addresses, network.IP)
		}
	}
	return m, err
}

func (m machine) has(ip net.IP) bool {
	return ip.IsLoopback() || slices.ContainsFunc(m.addresses, ip.Equal)
}

// findSelf sets the member's name, and the address on which it listens.
func (m *membership) findSelf(listen string, network machine) error {
	addresses := map[string][]net.IP{}
	for _, entry := range m.members {
		addresses[entry] = network.lookUp(hostOf(entry))
	}
	isOurs := func(entry string) bool { return slices.ContainsFunc(addresses[entry], network.has) }
	fits := isOurs
	if listen != "" {
		var err error
		listen, err = parseEntry(listen)
		if err != nil {
			return fmt.Errorf("--cluster-listen: must be HOST:PORT: %w", err)
		}
		fits = func(entry string) bool {
			switch host := hostOf(listen); {
			case slices.Contains(m.members, listen):
				return entry == listen
			case portOf(entry) != portOf(listen):
				return false
			case host == "":
				return isOurs(entry)
			default:
				return slices.ContainsFunc(network.lookUp(host), func(ip net.IP) bool { return slices.ContainsFunc(addresses[entry], ip.Equal) })
			}
		}
	}
	found := slices.DeleteFunc(slices.Clone(m.members), func(entry string) bool { return !fits(entry) })
	switch {
	case len(found) > 1:
		return fmt.Errorf("--cluster: %s are all on this machine; say which this member is with --cluster-listen", strings.Join(found, ", "))
	case len(found) == 0 && listen != "":
		return fmt.Errorf("--cluster-listen: %s is none of the members %s", listen, strings.Join(m.members, ", "))
	case len(found) == 0:
		return fmt.Errorf("--cluster: none of %s has an address of this machine; say which this member is with --cluster-listen", strings.Join(m.members, ", "))
	}
	m.name, m.port = found[0], portOf(found[0])
	m.host = m.listeningHost(addresses, network)
	if listen != "" && hostOf(listen) == "" {
		m.host = everyAddress
	}
	return nil
}

const everyAddress = "0.0.0.0"

// listeningHost is the member's own address, if the others reach it there. They do not if
// it is behind NAT, or if /etc/hosts gives the machine's own name a loopback address, as Debian's does.
func (m *membership) listeningHost(addresses map[string][]net.IP, network machine) string {
	own := addresses[m.name]
	if !slices.ContainsFunc(m.members, func(entry string) bool { return !slices.ContainsFunc(addresses[entry], net.IP.IsLoopback) }) {
		return hostOf(m.name) // the whole cluster is on this machine
	}
	if len(own) == 1 && network.has(own[0]) && !own[0].IsLoopback() {
		return own[0].String()
	}
	return everyAddress
}
