package objects

import (
	"bytes"
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"github.com/novasched/novasched/worker/openstack/oslo"
)

// This file restates a call's RequestSpec as the payloads of the notifications scheduler.select_destinations.start and .end.
// A destination's cell holds passwords, so only named fields are taken of it.

const (
	dataKey    = "nova_object.data"
	versionKey = "nova_object.version"
)

// fields are the data of a versioned object. They are nil for one that is null or absent.
type fields map[string]any

func fieldsOf(object any) fields {
	whole, _ := object.(map[string]any)
	data, _ := whole[dataKey].(map[string]any)
	return data
}

// pick takes the fields that a text names, and gives null for those that are absent.
func (f fields) pick(names string) fields {
	picked := fields{}
	for name := range strings.FieldsSeq(names) {
		picked[name] = f[name]
	}
	return picked
}

// specOf reads the spec of a call that ReadCall has accepted. instance, unless empty, replaces the spec's own.
func specOf(m *oslo.Message, instance string) fields {
	var args struct {
		Spec any `json:"spec_obj"`
	}
	decoder := json.NewDecoder(bytes.NewReader(m.Args))
	decoder.UseNumber()
	_ = decoder.Decode(&args)
	spec := fields{"num_instances": 1}
	maps.Copy(spec, fieldsOf(args.Spec))
	if instance != "" {
		spec["instance_uuid"] = instance
	}
	return spec
}

// LegacyPayload is that of the unversioned notifications. Of pci_requests, Nova
// sends the Python object's insides, with the user's token. This has its plain fields.
func LegacyPayload(m *oslo.Message, instance string) any {
	spec := specOf(m, instance)
	properties := spec.pick("numa_topology pci_requests project_id user_id availability_zone")
	properties["uuid"] = spec["instance_uuid"]
	maps.Copy(properties, fieldsOf(spec["flavor"]).pick("root_gb ephemeral_gb memory_mb vcpus"))
	image := spec["image"]
	if image == nil {
		image = fields{}
	}
	return unwrap(map[string]any{"request_spec": map[string]any{
		"num_instances": spec["num_instances"], "image": image, "instance_type": spec["flavor"], "instance_properties": map[string]any(properties),
	}})
}

// unwrap replaces each versioned object by its fields, in place.
func unwrap(value any) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = unwrap(value[i])
		}
	case map[string]any:
		data := fieldsOf(value)
		if data == nil {
			data = value
		}
		for name, field := range data {
			data[name] = unwrap(field)
			if moment, isText := field.(string); isText && value[dataKey] != nil && strings.HasSuffix(name, "ed_at") {
				data[name] = strings.Replace(moment, "Z", ".000000", 1)
			}
		}
		return data
	}
	return value
}

// VersionedPayload is Nova's RequestSpecPayload.
func VersionedPayload(m *oslo.Message, instance string) any {
	spec := specOf(m, instance)
	data := spec.pick("instance_uuid project_id user_id availability_zone ignore_hosts num_instances scheduler_hints")
	data["force_hosts"] = first(spec["force_hosts"])
	data["force_nodes"] = first(spec["force_nodes"])
	data["retry"] = nil // the conductor has tried the alternates by itself since Queens
	data["flavor"] = payloadOf(spec["flavor"], "Flavor", "1.4",
		"flavorid name memory_mb vcpus root_gb ephemeral_gb swap rxtx_factor vcpu_weight disabled is_public extra_specs projects description")
	data["image"] = imagePayload(spec["image"])
	data["instance_group"] = groupPayload(spec["instance_group"])
	data["requested_destination"] = destinationPayload(spec["requested_destination"])
	data["numa_topology"] = numaPayload(spec["numa_topology"], spec["instance_uuid"])
	data["pci_requests"] = devicesPayload(spec["pci_requests"], spec["instance_uuid"])
	data["security_groups"] = each(fieldsOf(spec["security_groups"])["objects"], func(group any) any {
		if id := fieldsOf(group)["uuid"]; id != nil {
			return id
		}
		return fieldsOf(group)["name"]
	})
	return newPayload("RequestSpec", "1.1", data)
}

type payload = Object[fields]

func newPayload(name, version string, data fields) *payload {
	return &payload{Name: name + "Payload", Namespace: "nova", Version: version, Data: data}
}

// payloadOf has the named fields of an object. It is nil for an object that is null.
func payloadOf(object any, name, version, names string) *payload {
	if fieldsOf(object) == nil {
		return nil
	}
	return newPayload(name, version, fieldsOf(object).pick(names))
}

func first(list any) any {
	if items, _ := list.([]any); len(items) > 0 {
		return items[0]
	}
	return nil
}

func each(list any, restate func(any) any) []any {
	items, _ := list.([]any)
	restated := make([]any, len(items))
	for i, item := range items {
		restated[i] = restate(item)
	}
	return restated
}

func imagePayload(image any) *payload {
	p := payloadOf(image, "ImageMeta", "1.0", "id name status visibility protected checksum owner size virtual_size "+
		"container_format disk_format created_at updated_at tags direct_url min_ram min_disk")
	if p == nil {
		return nil
	}
	// The payload's version has risen with that of the properties, but for two steps after 1.35.
	properties, _ := fieldsOf(image)["properties"].(map[string]any)
	version, _ := properties[versionKey].(string)
	minor, _ := strconv.Atoi(strings.TrimPrefix(version, "1."))
	minor = max(0, min(minor-22, 13), minor-24)
	p.Data["properties"] = newPayload("ImageMetaProps", "1."+strconv.Itoa(minor), fieldsOf(properties))
	return p
}

func groupPayload(group any) *payload {
	p := payloadOf(group, "ServerGroup", "1.1", "uuid name user_id project_id policies members hosts policy")
	if p != nil {
		rules := fields{}
		given, _ := fieldsOf(group)["_rules"].(map[string]any)
		maps.Copy(rules, given)
		p.Data["rules"] = rules
	}
	return p
}

func destinationPayload(destination any) *payload {
	given := fieldsOf(destination)
	if given == nil {
		return nil
	}
	data := given.pick("host node")
	if cell := payloadOf(given["cell"], "CellMapping", "2.0", "uuid name disabled"); cell != nil {
		data["cell"] = cell
	}
	maps.DeleteFunc(data, func(_ string, value any) bool { return value == nil })
	data["aggregates"] = given["aggregates"]
	return newPayload("Destination", "1.0", data)
}

func numaPayload(topology, instance any) *payload {
	p := payloadOf(topology, "InstanceNUMATopology", "1.0", "emulator_threads_policy")
	if p == nil {
		return nil
	}
	p.Data["instance_uuid"] = instance
	p.Data["cells"] = each(fieldsOf(topology)["cells"], func(cell any) any {
		data := fieldsOf(cell).pick("id cpuset pcpuset cpuset_reserved memory pagesize cpu_pinning_raw cpu_policy cpu_thread_policy")
		data["cpu_topology"] = payloadOf(fieldsOf(cell)["cpu_topology"], "VirtCPUTopology", "1.0", "sockets cores threads")
		return newPayload("InstanceNUMACell", "1.2", data)
	})
	return p
}

func devicesPayload(devices, instance any) *payload {
	if fieldsOf(devices) == nil {
		return nil
	}
	return newPayload("InstancePCIRequests", "1.0", fields{
		"instance_uuid": instance,
		"requests": each(fieldsOf(devices)["requests"], func(request any) any {
			return payloadOf(request, "InstancePCIRequest", "1.1", "count spec alias_name request_id numa_policy")
		}),
	})
}
