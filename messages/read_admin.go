package messages

func (r *Release) read(v value) {
	given := false
	for key, f := range v.fields() {
		switch key {
		case "instance_uuids":
			given, r.InstanceUUIDs = true, f.ids()
		case "request_id":
			r.RequestID = f.name()
		case "resized":
			r.Resized = f.boolean()
		default:
			f.unknown(key, r)
		}
	}
	v.require("instance_uuids", given)
}

func (u *UpdateAggregates) read(v value) {
	given := false
	for key, f := range v.fields() {
		if key != "aggregates" {
			f.unknown(key, u)
		}
		given, u.Aggregates = true, listOf(f, readAggregate)
	}
	v.require("aggregates", given)
}

func readAggregate(v value) (a Aggregate) {
	for key, f := range v.fields() {
		switch key {
		case "name":
			a.Name = f.id()
		case "hosts":
			a.Hosts = f.strings(value.host)
		case "metadata":
			a.Metadata = mapOf(f, value.text)
		default:
			f.unknown(key, &a)
		}
	}
	v.require("name", a.Name != "")
	return a
}

func (d *DeleteAggregate) read(v value) { d.Name = readOnlyName(v, d) }

// readOnlyName reads a message whose one field is a required name.
func readOnlyName(v value, message any) (name string) {
	for key, f := range v.fields() {
		if key != "name" {
			f.unknown(key, message)
		}
		name = f.id()
	}
	v.require("name", name != "")
	return name
}

func (u *UpdateService) read(v value) {
	for key, f := range v.fields() {
		switch key {
		case "host":
			u.Host = f.host()
		case "disabled":
			u.Disabled = new(f.boolean())
		case "disabled_reason":
			u.DisabledReason = new(f.name())
		case "forced_down":
			u.ForcedDown = new(f.boolean())
		default:
			f.unknown(key, u)
		}
	}
	v.require("host", u.Host != "")
}

func (d *DeleteNode) read(v value) {
	for key, f := range v.fields() {
		switch key {
		case "host":
			d.Host = f.host()
		case "node":
			d.Node = f.id()
		default:
			f.unknown(key, d)
		}
	}
	v.require("host", d.Host != "")
}

func (q *Query) read(v value) {
	for key, f := range v.fields() {
		switch key {
		case "host":
			q.Host = f.name()
		case "after":
			q.After = f.string()
		case "limit":
			q.Limit = f.count()
		case "detail":
			q.Detail = f.boolean()
		default:
			f.unknown(key, q)
		}
	}
}

func (q *AggregatesQuery) read(v value) {
	for key, f := range v.fields() {
		switch key {
		case "after":
			q.After = f.string()
		case "limit":
			q.Limit = f.count()
		default:
			f.unknown(key, q)
		}
	}
}

func (*JournalQuery) read(v value) { readEmpty(v) }

func (*UpgradeJournal) read(v value) { readEmpty(v) }

func readEmpty(v value) {
	for _, f := range v.fields() {
		f.fail("is no known field; this payload takes none")
	}
}
