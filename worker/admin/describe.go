package admin

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// Correction says what to change in an instance's description. Whatever it leaves out stays as it is.
// Its errors name the flags of novasched describe.
type Correction struct {
	// Form holds new values for the parts that a request has too.
	Form *view.RequestForm
	// Flavor, unless nil, replaces the flavor whole before Form is laid over it.
	Flavor *messages.Flavor

	Name       string
	State      messages.InstanceState
	Movable    *bool
	LeaveGroup bool
	// These name the keys to take out.
	DropExtraSpecs, DropImageProperties, DropHints []string
}

var groupFields = []string{"group", "policy", "max-per-host", "spread-by", "max-per-domain"}

func (c *Correction) isEmpty() bool {
	return len(c.Form.Fields()) == 0 && reflect.DeepEqual(*c, Correction{Form: c.Form})
}

// Describe adopts or corrects one instance, and returns its rows afterwards. The protocol
// replaces a description whole, so this reads the description first, and writes it back.
func (a Admin) Describe(ctx context.Context, idOrName string, c Correction) ([]messages.InstanceRow, error) {
	rows, err := a.Instances(ctx, InstancesQuery{IDOrName: idOrName})
	if err != nil || c.isEmpty() {
		return rows, err
	}
	row, err := rowToCorrect(rows)
	if err != nil {
		return nil, fmt.Errorf("nothing was changed, because %q %w", idOrName, err)
	}
	description, err := c.apply(row)
	if err != nil {
		return nil, err
	}
	unknown, err := a.Client.DescribeInstances(ctx, *description)
	if err != nil {
		return nil, err
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("nothing was changed, because no node lists %q any more", idOrName)
	}
	return a.Instances(ctx, InstancesQuery{IDOrName: row.InstanceUUID})
}

// rowToCorrect returns the row that tells what the instance is now. The error continues a sentence about the instance.
func rowToCorrect(rows []messages.InstanceRow) (*messages.InstanceRow, error) {
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.InstanceUUID)
	}
	ids = distinct(ids)
	if len(ids) > 1 {
		return nil, fmt.Errorf("is the name of %d instances; give one of their ids: %s", len(ids), view.List(ids, 8))
	}
	// A node's own listing comes before a claim, and that before a stopped definition that was left behind.
	chosen := &rows[0]
	for i := range rows {
		if row := &rows[i]; !row.Leftover && (chosen.Leftover || chosen.Pending && !row.Pending) {
			chosen = row
		}
	}
	for _, row := range rows {
		hasOtherSize := !row.Leftover && row.Flavor != nil && chosen.Flavor != nil && !reflect.DeepEqual(row.Flavor, chosen.Flavor)
		if row.Resize || row.Moving && hasOtherSize {
			return nil, fmt.Errorf("is changing its flavor on %s; describe it once that has ended", row.Host)
		}
	}
	return chosen, nil
}

// apply returns the description that the row has after the correction.
func (c *Correction) apply(row *messages.InstanceRow) (*messages.InstanceDescription, error) {
	changesGroup := slices.ContainsFunc(groupFields, c.Form.Has)
	if changesGroup && c.LeaveGroup {
		return nil, config.Mistakef("--leave-group does not go with the flags that give a group")
	}
	if changesGroup && row.InstanceGroup == nil && !c.Form.Has("group") {
		return nil, config.Mistakef("%s is in no server group, so name one with --group", row.InstanceUUID)
	}
	if row.Flavor == nil && c.Flavor == nil && (!c.Form.Has("vcpus") || !c.Form.Has("ram")) {
		return nil, config.Mistakef("%s has no description yet, so give its size: --vcpus and --ram, or --flavor and --flavors", row.InstanceUUID)
	}
	base := requestOf(row)
	if !changesGroup || c.joinsAnotherGroup(row) {
		base.InstanceGroup = nil // a description without a group keeps the one that the instance has
	}
	var request *messages.Request
	var err error
	if c.Flavor != nil {
		request, err = c.Form.RequestFor(*c.Flavor, base)
	} else {
		request, err = c.Form.Request(base)
	}
	if err != nil {
		return nil, config.Mistakef("%w", err)
	}
	d := request.Description()
	d.InstanceUUID = row.InstanceUUID
	d.InstanceGroup = request.InstanceGroup
	d.Name = c.Name
	d.State = c.State
	d.Movable = c.Movable
	d.LeaveGroup = c.LeaveGroup
	return d, c.dropKeys(d)
}

func (c *Correction) joinsAnotherGroup(row *messages.InstanceRow) bool {
	return c.Form.Has("group") && row.InstanceGroup != nil && row.InstanceGroup.UUID != c.Form.Last("group")
}

// requestOf returns the request that would place the instance of a row again.
func requestOf(row *messages.InstanceRow) messages.Request {
	r := messages.Request{
		InstanceGroup: row.InstanceGroup, Image: row.Image, ProjectID: row.ProjectID, AvailabilityZone: row.AvailabilityZone,
		IsBFV: row.IsBFV, SchedulerHints: row.SchedulerHints, PCIRequests: row.PCIRequests, RequestedResources: row.RequestedResources,
	}
	if row.Flavor != nil {
		r.Flavor = *row.Flavor
	}
	return r
}

func (c *Correction) dropKeys(d *messages.InstanceDescription) error {
	if err := drop("extra spec", d.Flavor.ExtraSpecs, c.DropExtraSpecs); err != nil {
		return err
	}
	var properties map[string]string
	if d.Image != nil {
		properties = d.Image.Properties
	}
	if err := drop("image property", properties, c.DropImageProperties); err != nil {
		return err
	}
	return drop("hint", d.SchedulerHints, c.DropHints)
}

// drop fails for a key that is not there, since a typing error would leave the real one in force.
func drop[V any](kind string, from map[string]V, keys []string) error {
	for _, key := range distinct(keys) {
		if _, found := from[key]; !found {
			return fmt.Errorf("nothing was changed: %w", fleet.Unknown(kind+" of the instance", key, slices.Sorted(maps.Keys(from))))
		}
		delete(from, key)
	}
	return nil
}
