package embedded

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/novasched/novasched/worker/internal/rollcall"
)

// These tests only work addresses out. test/faults runs clusters.
func TestAMemberFindsItself(t *testing.T) {
	names := map[string][]string{
		"ctl1": {"192.0.2.1"}, "ctl2": {"192.0.2.2"}, "ctl3": {"192.0.2.3"}, "ctl4": {"192.0.2.4"},
		"debian": {"127.0.1.1"}, "both": {"192.0.2.2", "2001:db8::2"},
	}
	here := machine{addresses: []net.IP{net.ParseIP("192.0.2.2"), net.ParseIP("2001:db8::2")}, lookUp: func(host string) (found []net.IP) {
		for _, address := range append(names[host], host) {
			if ip := net.ParseIP(address); ip != nil {
				found = append(found, ip)
			}
		}
		return found
	}}
	const oneMachine = "127.0.0.1:1,127.0.0.1:2,127.0.0.1:3"
	for name, c := range map[string]struct{ members, listen, want string }{
		"by its name":                            {"ctl1:6222,ctl2:6222,ctl3:6222", "", "ctl2:6222 on 192.0.2.2"},
		"however the list is written":            {" CTL2 ,nats://ctl1:6222,ctl3", "", "ctl2:6222 on 192.0.2.2"},
		"by an IPv6 address":                     {"[2001:db8::1]:1,[2001:db8:0::2]:1", "", "[2001:db8::2]:1 on 2001:db8::2"},
		"while another name does not resolve":    {"ctl1,ctl2,unborn", "", "ctl2:6222 on 192.0.2.2"},
		"though /etc/hosts says loopback":        {"ctl1,debian,ctl3", "", "debian:6222 on 0.0.0.0"},
		"with two addresses":                     {"ctl1,both,ctl3", "", "both:6222 on 0.0.0.0"},
		"behind NAT, if it is told":              {"ctl1,ctl3,ctl4", "ctl3:6222", "ctl3:6222 on 0.0.0.0"},
		"by the address of its name":             {"ctl1,ctl2,ctl3", "192.0.2.2:6222", "ctl2:6222 on 192.0.2.2"},
		"by its port":                            {oneMachine, ":2", "127.0.0.1:2 on 0.0.0.0"},
		"on one machine, if it is told":          {oneMachine, "127.0.0.1:3", "127.0.0.1:3 on 127.0.0.1"},
		"not on one machine untold":              {oneMachine, "", "are all on this machine"},
		"not in a list without it":               {"ctl1,ctl3,ctl4", "", "none of ctl1:6222"},
		"not as an entry that the list lacks":    {"ctl1,ctl2,ctl3", "ctl2:6223", "ctl2:6223 is none of the members"},
		"not alone":                              {"ctl2", "", "list every member"},
		"not in a list with a repeat":            {"ctl1,ctl2,CTL1:6222", "", "ctl1:6222 is listed twice"},
		"not in a list with a gap":               {"ctl1,,ctl2", "", `not ""`},
		"not in a list with spaces for commas":   {"ctl1:1 ctl2:1,ctl3:1", "", "must be HOST:PORT"},
		"not in a list with every address":       {"0.0.0.0:6222,ctl1,ctl3", "", "must be HOST:PORT"},
		"not in a list with a port out of range": {"ctl1:65536,ctl2", "", "must be HOST:PORT"},
	} {
		t.Run(name, func(t *testing.T) {
			m, err := Cluster{Members: strings.Split(c.members, ","), Listen: c.listen, Token: "t"}.resolve(here)
			got := fmt.Sprint(err)
			if err == nil {
				got = m.name + " on " + m.host
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatAMemberWaitsFor(t *testing.T) {
	const fresh, bringing, joined = rollcall.New, rollcall.Bringing, rollcall.Joined
	for name, c := range map[string]struct {
		// The first is the member's own. An empty one does not answer.
		phases []rollcall.Phase
		want   string
	}{
		"nothing, if all are new":              {[]rollcall.Phase{fresh, fresh, fresh}, "<nil>"},
		"the third, though two are a majority": {[]rollcall.Phase{fresh, fresh, ""}, "no answer from c"},
		"nothing, with a new disk":             {[]rollcall.Phase{fresh, joined, ""}, "<nil>"},
		"the journal of another":               {[]rollcall.Phase{fresh, fresh, bringing}, "c is copying"},
		"nothing, to bring its own":            {[]rollcall.Phase{bringing, fresh, fresh}, "<nil>"},
		"a choice between two journals":        {[]rollcall.Phase{bringing, bringing, fresh}, "a and b each have"},
	} {
		t.Run(name, func(t *testing.T) {
			names, present := []string{"a", "b", "c"}, map[string]rollcall.Member{}
			for i, phase := range c.phases {
				if phase != "" {
					present[names[i]] = rollcall.Member{Name: names[i], Members: names, Phase: phase}
				}
			}
			if got := fmt.Sprint(obstacleTo(present["a"], present)); !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
