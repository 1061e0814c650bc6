package openstack

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
)

const notificationsSection = "oslo_messaging_notifications"

// notifications tells of each call as nova-scheduler does. The zero value sends nothing.
type notifications struct {
	send func(oslo.Notification)
	host string
	// A format that is not wanted has no topics.
	legacyTopics, versionedTopics []string
}

// newNotifier returns nil unless Nova's configuration has a driver that sends to a broker.
// Placing does not depend on notifications, so what cannot be followed is only logged.
func (c *Cloud) newNotifier(log *slog.Logger) *oslo.Notifier {
	drivers := c.conf.All(notificationsSection, "driver")
	for _, driver := range drivers {
		if !slices.Contains([]string{"messaging", "messagingv2", "noop", ""}, driver) {
			log.Warn("this bridge sends no notifications by that driver", "driver", driver)
		}
	}
	enveloped := slices.Contains(drivers, "messagingv2")
	if !enveloped && !slices.Contains(drivers, "messaging") {
		return nil
	}
	broker, err := oslo.NewBroker(c.conf, cmp.Or(c.section(notificationsSection)("transport_url"), c.section("DEFAULT")("transport_url")))
	if err != nil {
		log.Warn("this bridge cannot send notifications", "cause", "["+notificationsSection+"] transport_url "+err.Error())
		return nil
	}
	return oslo.NewNotifier(broker, enveloped, log)
}

func (c *Cloud) newNotifications(send func(oslo.Notification)) notifications {
	topics := func(section, name, otherwise string) []string {
		return strings.Fields(strings.ReplaceAll(cmp.Or(c.section(section)(name), otherwise), ",", " "))
	}
	n := notifications{send: send, host: c.host()}
	format := cmp.Or(c.section("notifications")("notification_format"), "unversioned")
	if format != "versioned" {
		n.legacyTopics = topics(notificationsSection, "topics", "notifications")
	}
	if format != "unversioned" {
		n.versionedTopics = topics("notifications", "versioned_notifications_topics", "versioned_notifications")
	}
	return n
}

// tell takes the phase start or end. instance, unless empty, is named in place of the call's first.
func (n notifications) tell(phase string, call *oslo.Message, instance string) {
	event := "scheduler.select_destinations." + phase
	if len(n.legacyTopics) > 0 {
		n.send(oslo.Notification{
			Topics: n.legacyTopics, Publisher: "scheduler." + n.host, Event: event, Cause: call,
			Payload: func() any { return objects.LegacyPayload(call, instance) },
		})
	}
	if len(n.versionedTopics) > 0 {
		n.send(oslo.Notification{
			Topics: n.versionedTopics, Publisher: "nova-scheduler:" + n.host, Event: event, Cause: call,
			Payload: func() any { return objects.VersionedPayload(call, instance) },
		})
	}
}
