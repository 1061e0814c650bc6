package mirror

import (
	"context"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
)

// describedAtOnce bounds the work of one refresh, since calls may be waiting for it.
// Decisions do not need descriptions, so a large cloud's can follow over some minutes.
const describedAtOnce = 2000

// signature changes whenever an instance's description does.
type signature struct {
	database.Instance
	group string
}

// describe sends the descriptions that are new or have changed. An instance with
// a task under way waits: a move's claim holds its new description until the move has ended.
func (m *Mirror) describe(ctx context.Context, cloud *database.Cloud, view *View) error {
	settled := map[string]bool{}
	for _, cell := range cloud.Cells {
		var due []database.Instance
		for _, i := range cell.Instances {
			// A report has called a busy instance so, and only a new description gives its next state.
			settled[i.UUID] = !i.Busy
			if !i.Busy && cell.Away == nil && len(due) < describedAtOnce && m.described[i.UUID] != signatureOf(cloud, i) {
				due = append(due, i)
			}
		}
		if len(due) == 0 {
			continue
		}
		descriptions, err := m.descriptions(ctx, cloud, view, cell, due)
		if err != nil {
			return err
		}
		if _, err := m.Client.DescribeInstances(ctx, descriptions...); err != nil {
			return err
		}
		for _, i := range due {
			m.described[i.UUID] = signatureOf(cloud, i)
		}
	}
	maps.DeleteFunc(m.described, func(id string, _ signature) bool { return !settled[id] })
	return nil
}

func signatureOf(cloud *database.Cloud, i database.Instance) signature {
	if group := cloud.Groups[i.UUID]; group != nil {
		return signature{i, group.UUID}
	}
	return signature{Instance: i}
}

// descriptions leaves out any that a worker would refuse, since it would refuse the others with it.
func (c Cloud) descriptions(ctx context.Context, cloud *database.Cloud, view *View, cell database.Cell, instances []database.Instance) ([]messages.InstanceDescription, error) {
	ids := make([]string, len(instances))
	for n, i := range instances {
		ids[n] = i.UUID
	}
	byID, err := c.Databases.Describe(ctx, cell.UUID, ids)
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
