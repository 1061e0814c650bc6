package messages

import "slices"

func readPCIRequest(v value) (r PCIRequest) {
	for key, f := range v.fields() {
		switch key {
		case "count":
			r.Count = f.whole(1, MaxCount)
		case "alias_name":
			r.AliasName = f.name()
		case "request_id":
			r.RequestID = f.name()
		case "numa_policy":
			r.NUMAPolicy = f.string()
			if !slices.Contains([]string{"", "required", "legacy", "socket", "preferred"}, r.NUMAPolicy) {
				f.mustBe("required, legacy, socket or preferred")
			}
		case "spec":
			r.Spec = listOf(f, readPCISpec)
		default:
			f.unknown(key, &r)
		}
	}
	v.require("count", r.Count > 0)
	v.require("spec", len(r.Spec) > 0)
	return r
}

func readPCISpec(v value) (spec PCISpec) {
	for key, f := range v.fields() {
		switch key {
		case "vendor_id":
			spec.VendorID = f.name()
		case "product_id":
			spec.ProductID = f.name()
		case "dev_type":
			spec.DevType = f.name()
		case "physical_network":
			spec.PhysicalNetwork = f.name()
		case "labels":
			spec.Labels = readLabels(f)
		default:
			f.unknown(key, &spec)
		}
	}
	return spec
}

func readRequestGroup(v value) (g RequestGroup) {
	for key, f := range v.fields() {
		switch key {
		case "requester_id":
			g.RequesterID = f.name()
		case "resources":
			g.Resources = mapOf(f, value.count)
		case "required_traits":
			g.RequiredTraits = f.ids()
		case "forbidden_traits":
			g.ForbiddenTraits = f.ids()
		default:
			f.unknown(key, &g)
		}
	}
	return g
}
