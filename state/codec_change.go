package state

import (
	"reflect"

	"github.com/novasched/novasched/messages"
)

func (c *codec) release(op *messages.Release) {
	c.strs(&op.InstanceUUIDs)
	c.str(&op.RequestID)
	if c.format >= 2 {
		c.bool(&op.Resized)
	}
}

func (c *codec) heartbeat(op *messages.Heartbeat) { c.str(&op.Host) }

func (c *codec) droppedEvent(op *DroppedEvent) {
	c.str(&op.Host)
	c.str(&op.Cause)
}

func (c *codec) aggregate(a *messages.Aggregate) {
	c.str(&a.Name)
	c.strs(&a.Hosts)
	table(c, &a.Metadata, (*codec).str)
}

func (c *codec) updateAggregates(op *messages.UpdateAggregates) {
	list(c, &op.Aggregates, (*codec).aggregate)
}

func (c *codec) deleteAggregate(op *messages.DeleteAggregate) { c.str(&op.Name) }

func (c *codec) updateService(op *messages.UpdateService) {
	c.str(&op.Host)
	optional(c, &op.Disabled, (*codec).bool)
	optional(c, &op.DisabledReason, (*codec).str)
	optional(c, &op.ForcedDown, (*codec).bool)
}

func (c *codec) deleteNode(op *messages.DeleteNode) { c.nodeName(&op.Host, &op.Node) }

func (c *codec) deadNode(op *DeadNode) {
	c.nodeName(&op.Host, &op.Node)
	c.uint(&op.ReportSeq)
	c.int((*int64)(&op.Silence))
}

func (c *codec) config(op *Config) {
	c.fixed(&op.ID)
	c.str(&op.Text)
}

func (c *codec) describeInstances(op *messages.DescribeInstances) {
	list(c, &op.Instances, (*codec).instanceDescription)
}

// once refuses to read a Once inside a Once, so that no batch can nest deeply.
func (c *codec) once(op *Once) {
	c.str(&op.ID)
	if c.reading {
		if inner := c.operationAhead(); inner == nil || inner.typ == reflect.TypeOf(op) {
			c.fail()
			return
		}
	}
	c.op(&op.Op)
}
