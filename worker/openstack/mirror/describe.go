package mirror

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
)

// describedAtOnce bounds the work of one refresh, since calls may be waiting for it.
// Decisions do not need descriptions, so a large cloud's can follow over some minutes.
const describedAtOnce = 2000

var signatureSeed = maphash.MakeSeed()

// signatureOf changes whenever an instance's description does.
func signatureOf(cloud *database.Cloud, i database.Instance) uint64 {
	parts := struct {
		database.Instance
		group string
	}{Instance: i}
	if group := cloud.Groups[i.UUID]; group != nil {
		parts.group = group.UUID
	}
	return maphash.Comparable(signatureSeed, parts)
}

// describe sends a reading's descriptions that are new or have changed, and notes the hosts of those that must wait.
// An instance with a task under way is left out: a move's claim holds its new description until the move has ended.
func (m *Mirror) describe(ctx context.Context, r reading, view *View) {
	if r.hosts == nil {
		clear(m.undescribed)
	}
	for host := range r.hosts {
		delete(m.undescribed, host)
	}
	if len(m.undescribed) == 0 {
		m.describeErr = nil
	}
	for _, cell := range r.cloud.Cells {
		var due []database.Instance
		for _, i := range cell.Instances {
			if i.Busy {
				// A report has called it so, and only a new description gives its next state.
				m.ledger.setDescribed(i.UUID, 0)
			} else if m.ledger.residents[i.UUID].described != signatureOf(r.cloud, i) {
				due = append(due, i)
			}
		}
		if len(due) == 0 {
			continue
		}
		sent := min(len(due), describedAtOnce)
		m.describeErr = m.sendDescriptions(ctx, r.cloud, view, cell.UUID, due[:sent])
		if m.describeErr != nil {
			sent = 0
		}
		for _, i := range due[sent:] {
			m.undescribed[i.Host] = true
		}
	}
}

func (m *Mirror) sendDescriptions(ctx context.Context, cloud *database.Cloud, view *View, cell string, instances []database.Instance) error {
	descriptions, err := m.descriptions(ctx, cloud, view, cell, instances)
	if err != nil {
		return err
	}
	if _, err := m.Client.DescribeInstances(ctx, descriptions...); err != nil {
		return err
	}
	for _, i := range instances {
		m.ledger.setDescribed(i.UUID, signatureOf(cloud, i))
	}
	return nil
}

// forgetDescriptions is for claims, each of which has put its request's description in place of ours.
func (m *Mirror) forgetDescriptions(claims []messages.ClaimRow) {
	for _, claim := range claims {
		if host := m.ledger.nodeOf(claim.InstanceUUID).Host; host != "" {
			m.ledger.setDescribed(claim.InstanceUUID, 0)
			m.undescribed[host] = true
		}
	}
}

// dueForDescribing marks as many of the undescribed hosts as one refresh can describe.
func (m *Mirror) dueForDescribing() {
	instances := 0
	for host := range m.undescribed {
		instances += len(m.ledger.byHost[host])
		if instances > describedAtOnce && len(m.due) > 0 {
			return
		}
		m.markDue(host)
	}
}

// descriptions leaves out any that a worker would refuse, since it would refuse the others with it.
func (c Cloud) descriptions(ctx context.Context, cloud *database.Cloud, view *View, cell string, instances []database.Instance) ([]messages.InstanceDescription, error) {
	ids := make([]string, len(instances))
	for n, i := range instances {
		ids[n] = i.UUID
	}
	byID, err := c.Databases.Describe(ctx, cell, ids)
	var descriptions []messages.InstanceDescription
	for _, i := range instances {
		if d := byID[i.UUID]; d != nil {
			d.Name = nameOf(i)
			d.State = stateOf(i)
			d.InstanceGroup = cloud.Groups[i.UUID]
			d.LeaveGroup = cloud.Groups[i.UUID] == nil
			// Nova keeps any hint, such as Heat's, and a plan would refuse to move an instance with one that nothing can read.
			maps.DeleteFunc(d.SchedulerHints, func(hint string, _ []string) bool { return !c.KnowsHint(hint) })
			labelHeldDevices(d)
			if !view.Confines(d.AvailabilityZone) {
				d.AvailabilityZone = ""
			}
			descriptions = append(descriptions, *d)
		}
	}
	return slices.DeleteFunc(descriptions, func(d messages.InstanceDescription) bool {
		payload, _ := messages.MessagePack.Marshal(&messages.DescribeInstances{Instances: []messages.InstanceDescription{d}})
		return messages.Unmarshal(payload, new(messages.DescribeInstances)) != nil
	}), err
}
