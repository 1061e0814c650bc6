package openstack

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
)

func cloudWith(t *testing.T, novaConf string) *Cloud {
	file := filepath.Join(t.TempDir(), "nova.conf")
	must(t, os.WriteFile(file, []byte(novaConf), 0o600))
	conf, err := config.ReadNova([]string{file}, nil)
	must(t, err)
	return &Cloud{conf: conf}
}

func TestThePayloadsOfNotificationsAreNovas(t *testing.T) {
	text, err := os.ReadFile("testdata/payloads.json")
	must(t, err)
	var novas map[string]any
	must(t, json.Unmarshal(text, &novas))
	expect(t, "scenarios", len(novas), 6)
	for name, want := range novas {
		call := lastCall(t, name).decode(t)
		var ours []object
		must(t, json.Unmarshal([]byte(asJSON([]any{objects.LegacyPayload(call, ""), objects.VersionedPayload(call, "")})), &ours))
		delete(ours[0]["request_spec"].(object)["instance_properties"].(object), "pci_requests")
		expect(t, name, asJSON(ours), asJSON(want))
	}
}

func TestACallIsNotifiedInTheConfiguredFormatsAndWithoutSecrets(t *testing.T) {
	f := newFake(t, 3, true)
	sent := func(options string, r recorded) (lines []string) {
		f.notifications = cloudWith(t, "[DEFAULT]\nhost = ctl\n[notifications]\n"+options).newNotifications(func(note oslo.Notification) {
			body, err := note.Encode(true)
			must(t, err)
			expect(t, "it holds a secret", strings.Contains(string(body), "SCRUBBED"), false)
			expectIn(t, string(body), r.Message["_context_request_id"].(string))
			lines = append(lines, fmt.Sprint(note.Topics, " ", note.Publisher, " ", strings.TrimPrefix(note.Event, "scheduler.select_destinations.")))
		})
		f.answer(r)
		return lines
	}
	expect(t, "by default", sent("", lastCall(t, "create")), []string{"[notifications] scheduler.ctl start", "[notifications] scheduler.ctl end"})
	expect(t, "for a move", sent("notification_format = versioned\nversioned_notifications_topics = a, b", lastCall(t, "evacuate")),
		[]string{"[a b] nova-scheduler:ctl start", "[a b] nova-scheduler:ctl end"})
	expect(t, "for a refusal", sent("notification_format = both", lastCall(t, "no_valid_host")),
		[]string{"[notifications] scheduler.ctl start", "[versioned_notifications] nova-scheduler:ctl start"})
}

func TestNotificationsThatCannotBeSentHoldUpNoCall(t *testing.T) {
	f := newFake(t, 1, true)
	for _, options := range []string{"", "driver = noop", "driver = log", "driver = messagingv2\ntransport_url = kafka://127.0.0.1"} {
		cloud := cloudWith(t, "[DEFAULT]\ntransport_url = rabbit://127.0.0.1\n[oslo_messaging_notifications]\n"+options)
		expect(t, "there is a notifier with "+options, cloud.newNotifier(f.log) != nil, false)
	}

	// This broker takes a connection, and never says a word.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = silent.Close() }()
	cloud := cloudWith(t, "[oslo_messaging_notifications]\ndriver = messagingv2\ntransport_url = rabbit://"+silent.Addr().String())
	notifier := cloud.newNotifier(f.log)
	go notifier.Run(t.Context())
	f.notifications = cloud.newNotifications(notifier.Notify)
	r, _ := create(t, 0, 1)
	call := r.decode(t)
	for range 10_000 {
		f.notifications.tell("start", call, "")
	}
	f.expectHosts(r, "node-001")
}
