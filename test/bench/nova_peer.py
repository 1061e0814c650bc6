#!/usr/bin/python3
"""Times Nova's scheduler on a scenario from `novasched bench scenario`.

Usage: nova_peer.py SCENARIO NOVA_CONF, with Debian's python3-nova.
Prints {"hosts": [the host of each request], "median_seconds": CPU time of a decision}.

Only Nova's loop is timed: filter, weigh, consume, pick alternates. The host states are
already in memory, and there is no database, Placement or message bus. What Placement
would judge (capacity and traits) runs as filters.
"""
import json
import logging
import statistics
import sys
import time
import uuid
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

warnings.simplefilter("ignore")

import nova.conf
from nova import objects
from oslo_utils import timeutils

objects.register_all()

from nova.scheduler import filters, host_manager, manager, utils, weights
from nova.scheduler.filters.availability_zone_filter import AvailabilityZoneFilter
from nova.virt import hardware

Message = Mapping[str, Any]

CPU_RATIO = 4.0
CELL = str(uuid.uuid4())


@dataclass
class Needs:
    """What Placement would be asked for the request being decided."""

    amounts: dict[str, int] = field(default_factory=dict)
    traits: set[str] = field(default_factory=set)


class Host(host_manager.HostState):
    """A host state with Placement's view of the node beside it."""

    def __init__(self, report: Message, aggregates: list[Any]) -> None:
        name = report["host"]
        super().__init__(name, name, CELL)
        service = {"host": name, "disabled": False, "forced_down": False, "last_seen_up": timeutils.utcnow()}
        self.update(compute_node(report), service, aggregates, {})
        cells = report.get("numa_topology", {}).get("cells", [])
        dedicated = sum(len(cell["pcpuset"]) for cell in cells)
        self.traits: set[str] = set(report["traits"])
        self.largest: dict[str, int] = {
            "VCPU": self.vcpus_total, "MEMORY_MB": self.total_usable_ram_mb,
            "DISK_GB": self.total_usable_disk_gb, "PCPU": dedicated,
        }
        self.left: dict[str, int] = {
            "VCPU": int(self.vcpus_total * CPU_RATIO) - self.vcpus_used, "MEMORY_MB": self.free_ram_mb,
            "DISK_GB": self.free_disk_mb // 1024,
            "PCPU": dedicated - sum(len(cell.get("pinned_cpus", [])) for cell in cells),
        }

    def claim(self, instance: str, needs: Needs) -> None:
        self.instances[instance] = None
        for resource, amount in needs.amounts.items():
            self.left[resource] -= amount
        # Nova's loop has counted dedicated vCPUs as shared ones too.
        self.vcpus_used -= needs.amounts.get("PCPU", 0)


class RoomFilter(filters.BaseHostFilter):
    def __init__(self, needs: Needs, resource: str) -> None:
        self.needs, self.resource = needs, resource

    def host_passes(self, host: Host, _spec: Any) -> bool:
        amount = self.needs.amounts.get(self.resource)
        return not amount or amount <= min(host.left[self.resource], host.largest[self.resource])


class TraitsFilter(filters.BaseHostFilter):
    def __init__(self, needs: Needs) -> None:
        self.needs = needs

    def host_passes(self, host: Host, _spec: Any) -> bool:
        return self.needs.traits.issubset(host.traits)


class AttributeWeigher(weights.BaseHostWeigher):
    """Stands for a weigher of later releases, which ranks by one attribute."""

    def __init__(self, attribute: str, multiplier: float) -> None:
        self.attribute, self.multiplier = attribute, multiplier

    def weight_multiplier(self, host: Host) -> float:
        return float(utils.get_weight_multiplier(host, f"{self.attribute}_weight_multiplier", self.multiplier))

    def _weigh_object(self, host: Host, _spec: Any) -> int:
        return int(getattr(host, self.attribute))


class OfflineHostManager(host_manager.HostManager):
    """Loads the configured filters and weighers, and nothing from a database."""

    def __init__(self, needs: Needs) -> None:
        super().__init__()
        if not any(isinstance(enabled, AvailabilityZoneFilter) for enabled in self.enabled_filters):
            self.enabled_filters.append(AvailabilityZoneFilter())
        self.enabled_filters.append(TraitsFilter(needs))
        self.enabled_filters.extend(RoomFilter(needs, name) for name in ("VCPU", "MEMORY_MB", "DISK_GB", "PCPU"))
        shipped = {type(weigher).__name__ for weigher in self.weighers}
        if "HypervisorVersionWeigher" not in shipped:
            self.weighers.append(AttributeWeigher("hypervisor_version", 1.0))
        if "NumInstancesWeigher" not in shipped:
            self.weighers.append(AttributeWeigher("num_instances", 0.0))

    def refresh_cells_caches(self) -> None:
        pass

    def _init_aggregates(self) -> None:
        pass

    def _init_instance_info(self) -> None:
        pass


class Scheduler(manager.SchedulerManager):
    """Decides one request after another, and keeps their claims."""

    def __init__(self, hosts: list[Host]) -> None:
        self.needs = Needs()
        self.host_manager = OfflineHostManager(self.needs)
        # Nova's sort is stable, so equal hosts stay in the order of their names.
        self.hosts = {host.host: host for host in sorted(hosts, key=lambda host: str(host.host))}
        self.members: dict[str, dict[str, str]] = {}

    def decide(self, request: Message) -> tuple[str, float]:
        """Returns the chosen host and the CPU seconds that the choice took."""
        (instance,) = request["instance_uuids"]
        spec = request_spec(request)
        members: dict[str, str] = {}
        if group := request.get("instance_group"):
            members = self.members.setdefault(group["uuid"], {})
            spec.instance_group = objects.InstanceGroup(
                uuid=group["uuid"], policy=group["policy"], policies=[group["policy"]], _rules={},
                members=[*members, instance], hosts=list(members.values()))
        asked = utils.ResourceRequest.from_request_spec(spec)
        self.needs.amounts, self.needs.traits = asked.merged_resources(), asked.all_required_traits
        hosts, alternates = list(self.hosts.values()), nova.conf.CONF.scheduler.max_attempts - 1

        began = time.process_time()
        selections = self._legacy_find_hosts(None, 1, spec, hosts, alternates, [instance])
        seconds = time.process_time() - began

        chosen = members[instance] = selections[0][0].service_host
        self.hosts[chosen].claim(instance, self.needs)
        return chosen, seconds


def numa_cell(cell: Message) -> Any:
    pages = [objects.NUMAPagesTopology(used=0, reserved=0, **size) for size in cell["mempages"]]
    cpus = {name: set(cell.get(name, [])) for name in ("cpuset", "pcpuset", "pinned_cpus")}
    return objects.NUMACell(
        id=cell["id"], socket=cell["socket"], siblings=[set(core) for core in cell["siblings"]], mempages=pages,
        memory=cell["memory_mb"], memory_usage=cell["memory_mb_used"], cpu_usage=cell["vcpus_used"], **cpus)


def compute_node(report: Message) -> Any:
    same = ("vcpus", "vcpus_used", "memory_mb", "local_gb", "local_gb_used", "hypervisor_type", "hypervisor_version", "cpu_info")
    node = objects.ComputeNode(**{name: report[name] for name in same})
    node.uuid, node.hypervisor_hostname = str(uuid.uuid4()), report["host"]
    node.free_ram_mb, node.free_disk_gb = node.memory_mb - report["memory_mb_used"], node.local_gb - node.local_gb_used
    node.cpu_allocation_ratio, node.ram_allocation_ratio, node.disk_allocation_ratio = CPU_RATIO, 1.0, 1.0
    node.stats = {"num_instances": str(report["num_instances"]), "io_workload": str(report.get("num_io_ops", 0))}
    node.supported_hv_specs = [objects.HVSpec.from_list(triple) for triple in report["supported_instances"]]
    node.pci_device_pools = objects.PciDevicePoolList(objects=[])
    node.updated_at = node.host_ip = node.disk_available_least = node.metrics = node.numa_topology = None
    if topology := report.get("numa_topology"):
        node.numa_topology = objects.NUMATopology(cells=[numa_cell(cell) for cell in topology["cells"]])._to_json()
    return node


def request_spec(request: Message) -> Any:
    flavor = objects.Flavor(**{"ephemeral_gb": 0, "swap": 0, "extra_specs": {}, **request["flavor"]})
    image = objects.ImageMeta.from_dict(request.get("image", {}))
    spec = objects.RequestSpec(flavor=flavor, image=image, instance_uuid=request["instance_uuids"][0], is_bfv=False)
    spec.project_id, spec.availability_zone = request.get("project_id"), request.get("availability_zone")
    spec.numa_topology = hardware.numa_get_constraints(flavor, image)
    spec.scheduler_hints, spec.request_level_params = {}, objects.RequestLevelParams()
    spec.instance_group = spec.requested_destination = spec.pci_requests = None
    spec.ignore_hosts = spec.force_hosts = spec.force_nodes = None
    return spec


def read_scenario(path: str) -> tuple[list[Host], list[Message]]:
    lines: dict[str, list[Message]] = {"state": [], "heartbeat": [], "update_aggregates": [], "select_destinations": []}
    with open(path, encoding="utf-8") as file:
        for line in map(json.loads, file):
            kind = line["subject"].split(".")[2]
            if kind not in lines:
                sys.exit(f"{path}: {line['subject']} is not supported; ask for no more requests than hosts")
            lines[kind].append(line["data"])
    memberships: dict[str, list[Any]] = {}
    for update in lines["update_aggregates"]:
        for given in update["aggregates"]:
            aggregate = objects.Aggregate(name=given["name"], metadata=given["metadata"])
            for name in given["hosts"]:
                memberships.setdefault(name, []).append(aggregate)
    return [Host(report, memberships.get(report["host"], [])) for report in lines["state"]], lines["select_destinations"]


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    logging.disable()
    nova.conf.CONF(args=[], default_config_files=[sys.argv[2]], default_config_dirs=[])
    hosts, requests = read_scenario(sys.argv[1])
    scheduler = Scheduler(hosts)
    chosen, seconds = zip(*map(scheduler.decide, requests))
    print(json.dumps({"hosts": chosen, "median_seconds": statistics.median(seconds)}))


if __name__ == "__main__":
    main()
