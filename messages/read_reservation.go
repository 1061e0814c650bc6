package messages

import "reflect"

func (r *Reserve) read(v value) {
	var flavor value
	for key, f := range v.fields() {
		switch key {
		case "name":
			r.Name = f.id()
		case "count":
			r.Count = f.whole(1, MaxReserved)
		case "until":
			r.Until = f.time()
		case "failover":
			r.Failover = f.boolean()
		case "flavor":
			flavor = f
			r.Flavor.read(f)
		case "request_id", "instance_uuids", "num_instances", "resize", "inherit", "move", "retry", "dry_run", "explain":
			f.fail("is a field of a request for instances, which a reservation does not take")
		default:
			r.readConstraint(key, f)
		}
	}
	v.require("name", r.Name != "")
	if !r.Failover {
		v.require("project_id", r.ProjectID != "")
		v.require("count", r.Count > 0)
		v.require("flavor", flavor.doc != nil)
	} else if r.Count > 0 || !reflect.DeepEqual(r.Request, Request{AvailabilityZone: r.AvailabilityZone}) {
		v.fail("a failover reservation takes only name, availability_zone and until")
	}
}

func (u *Unreserve) read(v value) { u.Name = readOnlyName(v, u) }

func (q *ReservationsQuery) read(v value) {
	for key, f := range v.fields() {
		switch key {
		case "name":
			q.Name = f.name()
		case "after":
			q.After = f.string()
		case "limit":
			q.Limit = f.count()
		default:
			f.unknown(key, q)
		}
	}
}
