package embedded

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// TokenVariable names the environment variable from which the command takes Cluster.Token.
const TokenVariable = "NOVASCHED_CLUSTER_TOKEN"

const (
	clusterName      = "novasched"
	defaultRoutePort = "6222"
	// A member that is frozen or cut off takes its share of the requests until the others drop it, after three of these.
	routePingInterval = 2 * time.Second
)

// Cluster makes a server one of several that keep copies of the same journal.
type Cluster struct {
	// Members has a HOST:PORT for each server, this one too, at which the others reach it. Without any, the server is alone.
	Members []string
	// Listen is this server's entry of Members. If it is empty, or has no host, the entry is the one with an address of this machine.
	Listen string
	// Token is the secret that the members share.
	Token string
}

// membership is a Cluster, checked and resolved.
type membership struct {
	// name is this server's entry of members, which are sorted.
	name    string
	members []string
	// host and port are where it listens for the others.
	host string
	port int
	// password and tls are made from the token.
	password string
	tls      *tls.Config
}

// resolve finds this server among the members.
func (c Cluster) resolve(network machine) (*membership, error) {
	m := new(membership)
	for _, text := range c.Members {
		entry, err := parseEntry(text)
		switch {
		case err != nil || hostOf(entry) == "":
			return nil, fmt.Errorf("--cluster: each member must be HOST:PORT, with an address that the others reach, not %q", text)
		case slices.Contains(m.members, entry):
			return nil, fmt.Errorf("--cluster: %s is listed twice", entry)
		}
		m.members = append(m.members, entry)
	}
	slices.Sort(m.members)
	if len(m.members) < 2 {
		return nil, errors.New("--cluster: list every member, this one too; it takes three to outlast the loss of one")
	}
	token := strings.TrimSpace(c.Token)
	if token == "" {
		return nil, fmt.Errorf("--cluster needs %s, with the same secret on every member; 'openssl rand -hex 32' makes one", TokenVariable)
	}
	if err := m.findSelf(c.Listen, network); err != nil {
		return nil, err
	}
	var err error
	m.password, m.tls, err = secretsOf(token)
	return m, err
}

// parseEntry gives each way of writing an address one spelling, since that is a server's name. An address that stands for all has no host.
func parseEntry(text string) (string, error) {
	text = strings.TrimSpace(text)
	if _, rest, hasScheme := strings.Cut(text, "://"); hasScheme {
		text = rest
	}
	parsed, err := url.Parse("//" + text)
	if err != nil || text == "" || parsed.Host != text {
		return "", errors.New("not HOST:PORT")
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), defaultRoutePort), 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("no port")
	}
	host := strings.ToLower(parsed.Hostname())
	switch ip := net.ParseIP(host); {
	case ip.IsUnspecified():
		host = ""
	case ip != nil:
		host = ip.String()
	case strings.Contains(host, ":"):
		return "", errors.New("an IPv6 address needs brackets")
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port))), nil
}

func hostOf(entry string) string {
	host, _, _ := net.SplitHostPort(entry) // parseEntry has made it
	return host
}

func portOf(entry string) int {
	_, digits, _ := net.SplitHostPort(entry) // parseEntry has made it
	port, _ := strconv.Atoi(digits)
	return port
}

// configure makes a server's options those of a member.
func (m *membership) configure(o *server.Options) error {
	if o.Cluster.Port != 0 || len(o.Routes) > 0 {
		return errors.New("--cluster sets the address and the routes of the cluster: keep only 'tls' in the configuration file's cluster block")
	}
	if trustsOperator(o) {
		return errors.New("--cluster does not work under a NATS operator: run NATS servers of your own, and join them with --nats")
	}
	o.ServerName = m.name
	o.StoreDir = filepath.Join(o.StoreDir, clusterFolder)
	c := &o.Cluster
	c.Name = cmp.Or(c.Name, clusterName)
	c.Host, c.Port = m.host, m.port
	c.Advertise = m.name
	c.Username, c.Password = clusterName, m.password
	c.PingInterval = cmp.Or(c.PingInterval, routePingInterval)
	// The server dials a member that is away every second, and would log each try.
	o.ReconnectErrorReports = cmp.Or(o.ReconnectErrorReports, 60)
	if c.TLSConfig == nil {
		c.TLSConfig = m.tls
	}
	// Clients would take another machine's loopback address for one of their own.
	c.NoAdvertise = c.NoAdvertise || isLoopback(o.Host) && !isLoopback(m.host)
	// The routes include this server's own, because JetStream takes their number for the size of a new cluster.
	for _, entry := range m.members {
		o.Routes = append(o.Routes, &url.URL{Scheme: "nats-route", User: url.UserPassword(c.Username, c.Password), Host: entry})
	}
	return nil
}
