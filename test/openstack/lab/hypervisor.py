"""The compute hosts: Nova's real compute manager on a driver that only pretends to run servers."""

from __future__ import annotations

import importlib
import json
import uuid
from typing import Any

from processes import Lab, nova_release

CELL_CPUS, CELL_DEDICATED_CPUS, CELL_MEMORY_MB, CELL_HUGE_PAGES = 16, 8, 65536, 2048


def has_devices(node: str) -> bool:
    return int(node.rpartition("-")[2]) % 2 == 0


def is_pinned(node: str) -> bool:
    return node.endswith("3")


def node_uuid(node: str) -> str:
    """Nova 27 and later know a node by its uuid, and the fake driver would draw a new one in each process."""
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, node))


def numa_cell(node: str, number: int) -> Any:
    from nova import objects
    cpus = list(range(CELL_CPUS * number, CELL_CPUS * (number + 1)))
    dedicated, huge = (CELL_DEDICATED_CPUS, CELL_HUGE_PAGES) if is_pinned(node) else (0, 0)
    pages = {4: CELL_MEMORY_MB * 256 - huge * 512, 2048: huge}
    return objects.NUMACell(
        id=number, socket=number, cpuset=set(cpus[dedicated:]), pcpuset=set(cpus[:dedicated]), pinned_cpus=set(),
        siblings=[{cpu} for cpu in cpus[:dedicated]], memory=CELL_MEMORY_MB, cpu_usage=0, memory_usage=0,
        mempages=[objects.NUMAPagesTopology(size_kb=size, total=total, used=0, reserved=0)
                  for size, total in pages.items()])


def stock(total: int) -> dict[str, float]:
    return {"total": total, "reserved": 0, "min_unit": 1, "max_unit": total, "step_size": 1, "allocation_ratio": 1.0}


def driver_class() -> type:
    """Nova may be imported only once eventlet has patched the standard library, so the class is made here."""
    from nova import exception, objects
    from nova.virt import fake

    attempts: dict[str, int] = {}

    class LabDriver(fake.FakeDriver):
        vcpus, memory_mb, local_gb = 2 * CELL_CPUS, 2 * CELL_MEMORY_MB, 2000

        def init_host(self, host: str) -> None:
            super().init_host(host)
            if is_pinned(host):
                self.vcpus = self.resources.vcpus = 2 * (CELL_CPUS - CELL_DEDICATED_CPUS)

        def get_nodenames_by_uuid(self, refresh: bool = False) -> dict[str, str]:
            return {node_uuid(node): node for node in self.get_available_nodes()}

        def get_available_resource(self, nodename: str) -> dict[str, Any]:
            facts: dict[str, Any] = super().get_available_resource(nodename)
            topology = objects.NUMATopology(cells=[numa_cell(nodename, n) for n in (0, 1)])
            devices = [{"dev_id": f"pci_0000_8{n}_00_0", "address": f"0000:8{n}:00.0", "vendor_id": "1af4",
                        "product_id": "10f0", "dev_type": "type-PCI", "numa_node": n, "label": "lab"}
                       for n in (0, 1) if has_devices(nodename)]
            return facts | {"numa_topology": topology._to_json(), "pci_passthrough_devices": json.dumps(devices),
                            "disk_available_least": None, "uuid": node_uuid(nodename)}

        def update_provider_tree(self, provider_tree: Any, nodename: str, allocations: Any = None) -> None:
            super().update_provider_tree(provider_tree, nodename, allocations)
            if is_pinned(nodename):
                inventory = provider_tree.data(nodename).inventory
                provider_tree.update_inventory(nodename, inventory | {"PCPU": stock(2 * CELL_DEDICATED_CPUS)})
            for child in (f"{nodename}_gpu{n}" for n in (0, 1) if has_devices(nodename)):
                if not provider_tree.exists(child):
                    provider_tree.new_child(child, nodename)
                provider_tree.update_inventory(child, {"VGPU": stock(2)})

        def spawn(self, context: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
            attempts[instance.uuid] = attempts.get(instance.uuid, 0) + 1
            if attempts[instance.uuid] <= int(instance.metadata.get("fail_builds", 0)):
                raise exception.ComputeResourcesUnavailable(reason="the server asked to fail")
            super().spawn(context, instance, *args, **kwargs)

    return LabDriver


def hasten_replies() -> None:
    """Debian 13's oslo.messaging looks for a reply only twice a second, which makes each build take five seconds.

    Only the made-up hosts are changed. The services that talk to the scheduler stay as they are.
    """
    import queue

    from oslo_messaging import MessagingTimeout
    from oslo_messaging._drivers.amqpdriver import ReplyWaiters

    def wait(waiters: Any, message_id: str, timeout: float | None) -> Any:
        try:
            return waiters._queues[message_id].get(timeout=timeout)
        except queue.Empty:
            raise MessagingTimeout(f"no reply to {message_id}") from None
    ReplyWaiters.get = wait


def serve_compute(lab: Lab, name: str) -> None:
    """Runs one nova-compute service for each node of a cell, all in this process."""
    importlib.import_module("nova.cmd.compute")  # This patches the standard library for eventlet, so it comes first.
    import eventlet
    from nova import config, objects, service
    from nova.conductor.rpcapi import ConductorAPI
    from nova.objects.base import NovaObject
    from nova.scheduler.client import report
    from nova.virt import fake
    from oslo_log import log

    second_cell = name == "compute2"
    if nova_release() == 31:
        hasten_replies()
    fake.LabDriver = driver_class()
    conf = lab.etc / ("nova-cell2.conf" if second_cell else "nova.conf")
    config.parse_args(["nova-compute", "--config-file", str(conf)])
    log.setup(config.CONF, "nova")
    objects.register_all()
    NovaObject.indirection_api = ConductorAPI()
    objects.Service.enable_min_version_cache()
    topics = {"topic": "compute"}
    if nova_release() >= 33:
        topics["topic_alt"] = "compute-alt"
    hosts = []
    for number in [901, 903] if second_cell else range(1, lab.settings["nodes"] + 1):
        report.PLACEMENTCLIENT = None  # Hosts that shared this cache would delete each other's providers.
        hosts.append(service.Service.create(host=f"node-{number:03}", binary="nova-compute", **topics))
        hosts[-1].start()
    (lab.state / f"{name}.ready").touch()
    while True:
        eventlet.sleep(3600)
