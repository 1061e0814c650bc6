package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/internal/peer"
)

// TokenVariable is the environment variable that may hold the console's token.
const TokenVariable = "NOVASCHED_CONSOLE_TOKEN"

var errNoToken = errors.New("the console shows every project's instances, so beyond loopback it needs --console-token or " + TokenVariable)

// Access says who may open the console.
type Access struct {
	// Token is the console's password, or "" for none.
	Token string
	// Hosts are further names under which browsers reach the console.
	Hosts []string
	// AllowUnauthenticated opens a console without a token to every user of the machine. Otherwise it admits only this process's user and root.
	AllowUnauthenticated bool
}

// guard admits requests to the console.
type guard struct {
	next     http.Handler
	token    string
	names    []string
	loopback bool
	// byUser says that the client's user stands in for a token.
	byUser bool
}

// Guard puts a console behind the checks. Its error says why the console must stay off.
// asked is the address as it was given, and bound what came of it.
func (a Access) Guard(next http.Handler, asked string, bound net.Addr) (http.Handler, error) {
	address, _ := netip.ParseAddrPort(bound.String())
	g := &guard{next: next, token: strings.TrimSpace(a.Token), loopback: address.Addr().IsLoopback()}
	g.byUser = g.token == "" && !a.AllowUnauthenticated
	// A further name for a loopback address is that of a proxy, which leads beyond it.
	if g.token == "" && (!g.loopback || len(a.Hosts) > 0) {
		return nil, errNoToken
	}
	for _, name := range append([]string{"localhost", asked}, a.Hosts...) {
		g.names = append(g.names, hostName(name))
	}
	return g, nil
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: strings.TrimSpace(hostPort)}).Hostname()), ".")
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case !g.knows(hostName(r.Host)):
		http.Error(w, "The console does not go by this host name. Use its address, or name it with --console-host.", http.StatusForbidden)
	case (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document":
		http.Error(w, "Another site may link to the console, but not load it.", http.StatusForbidden)
	case g.byUser && !isOwnUser(r):
		http.Error(w, "The console admits only root and the user who runs it. To let others in, start it with --console-token or "+
			TokenVariable+", or with --allow-unauthenticated.", http.StatusForbidden)
	case !g.admits(r):
		header.Set("WWW-Authenticate", `Basic realm="novasched console", charset="UTF-8"`)
		http.Error(w, "Give the console's token as the password, with any user name.", http.StatusUnauthorized)
	default:
		g.next.ServeHTTP(w, r)
	}
}

// knows stops a web page whose own name is made to resolve to our address. That takes a name, so a plain address is safe.
func (g *guard) knows(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && (address.IsLoopback() || !g.loopback) || host != "" && slices.Contains(g.names, host)
}

// isOwnUser says whether a request's connection is that of this process's user, or of root.
func isOwnUser(r *http.Request) bool {
	local, known := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	remote, err := netip.ParseAddrPort(r.RemoteAddr)
	return known && err == nil && peer.Check(local, net.TCPAddrFromAddrPort(remote)) == nil
}

func (g *guard) admits(r *http.Request) bool {
	given, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		_, given, _ = r.BasicAuth()
	}
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(g.token))
	return g.token == "" || subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
