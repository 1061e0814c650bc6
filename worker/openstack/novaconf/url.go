// Package novaconf reads the values of nova.conf that say how to reach another
// service. They hold passwords, so no error of this package quotes one.
package novaconf

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// URL is a transport_url or a database connection. Package net/url cannot read
// them: a broker's lists several hosts, and passwords are often not escaped.
type URL struct {
	Scheme string
	Hosts  []Host
	// Path has no leading slash.
	Path  string
	Query url.Values
}

// Host is one server of a URL, with the account for it.
type Host struct{ User, Password, Name, Port string }

// Address is the host and port to dial. It is safe to print.
func (h Host) Address(defaultPort string) string {
	return net.JoinHostPort(cmp.Or(h.Name, "localhost"), cmp.Or(h.Port, defaultPort))
}

const hostPattern = `(\[[0-9A-Za-z:.%]+\]|[\w.-]*)(?::(\d{0,5}))?`

var (
	urlShape = regexp.MustCompile(`^([\w+]+)://((?:.*@)?[^/?]*)(?:/([^?]*))?(?:\?(.*))?$`)
	// nextHost takes the shortest password that is followed by a host and then a comma or the end.
	nextHost = regexp.MustCompile(`^(?:([^:@,]*)(?::(.*?))?@)?` + hostPattern + `(?:,|$)`)
	variable = regexp.MustCompile(`\{(scheme|username|password|hostname|port|path|query|fragment)(\d*)\}`)

	errShape = errors.New("must have the form scheme://user:password@host:port/name")
)

// ParseURL undoes percent escapes in the account and the path.
func ParseURL(text string) (URL, error) {
	parts := urlShape.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return URL{}, errShape
	}
	u := URL{Scheme: parts[1], Path: unescape(parts[3])}
	u.Query, _ = url.ParseQuery(parts[4]) // like Python, it keeps the pairs that it can read
	for rest := parts[2]; rest != "" || u.Hosts == nil; {
		host := nextHost.FindStringSubmatch(rest)
		if host == nil {
			return URL{}, errShape
		}
		u.Hosts = append(u.Hosts, Host{User: unescape(host[1]), Password: unescape(host[2]), Name: strings.Trim(host[3], "[]"), Port: host[4]})
		rest = rest[len(host[0]):]
	}
	return u, nil
}

var escape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// unescape leaves a percent sign that begins no escape alone, as Python does.
func unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(match string) string {
		plain, _ := url.PathUnescape(match)
		return plain
	})
}

// Fill replaces the variables of a cell mapping's template, such as {password}
// or {hostname2}, with the parts of the configured URL.
func Fill(template, configured string) (string, error) {
	if !variable.MatchString(template) {
		return template, nil
	}
	base, err := ParseURL(configured)
	if err != nil {
		return "", errors.New("is a template, and the configuration has no URL to fill it from")
	}
	// Nova takes the path as it is written, without any of its leading slashes.
	path := strings.TrimLeft(urlShape.FindStringSubmatch(strings.TrimSpace(configured))[3], "/")
	return variable.ReplaceAllStringFunc(template, func(match string) string {
		parts := variable.FindStringSubmatch(match)
		number, _ := strconv.Atoi(parts[2])
		host := base.Hosts[min(max(number, 1), len(base.Hosts))-1]
		if strings.Contains(host.Name, ":") {
			host.Name = "[" + host.Name + "]"
		}
		return map[string]string{
			"scheme": base.Scheme, "username": escapeAll(host.User), "password": escapeAll(host.Password),
			"hostname": host.Name, "port": host.Port, "path": path, "query": base.Query.Encode(),
		}[parts[1]]
	}), nil
}

func escapeAll(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
