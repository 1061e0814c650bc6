"""Ghosts: hosts and instances that exist only as rows, to measure a scheduler on a large fleet.

Every uuid is made of a kind and a number, so that a benchmark can name a ghost's instances and groups.
"""

from __future__ import annotations

import json
import time
import uuid
from pathlib import Path

from processes import Lab, nova_release

# The kinds of uuid.
SERVICE, NODE, INSTANCE, GROUP, RACK = range(1, 6)
# A populated ghost has this many small instances. Its first is in an anti-affinity group with those of its neighbours.
INSTANCES, GROUP_SIZE, RACK_SIZE = 20, 5, 50
AMOUNTS = {"VCPU": 1, "MEMORY_MB": 512, "DISK_GB": 1}
# An instance's number is this many times its ghost's, plus its place there.
STRIDE = 100
LONG_AGO = "UTC_TIMESTAMP() - INTERVAL 1 DAY"


def uuid_of(kind: int, number: str) -> str:
    """The SQL for a uuid, whose number is SQL too."""
    return f"CONCAT('{kind:08}-0000-4000-8000-', LPAD({number}, 12, '0'))"


def host_of(number: str) -> str:
    return f"CONCAT('ghost-', LPAD({number}, 5, '0'))"


def quoted(value: object) -> str:
    """The SQL for a value's JSON text."""
    return f"CONVERT(X'{json.dumps(value).encode().hex()}' USING utf8)"


def insert(table: str, source: str, values: dict[str, str]) -> str:
    return f"INSERT INTO {table} (`{'`,`'.join(values)}`) SELECT {','.join(values.values())} FROM {source};\n"


def columns(lab: Lab, table: str) -> list[str]:
    return [row[0] for row in lab.sql(f"SHOW COLUMNS FROM {table}") if row[0] != "id"]


def add_ghosts(lab: Lab, count: int, populate: bool) -> None:
    """Brings the ghosts up to a count, and may give them instances. Nothing builds a server on them."""
    steps = {"ghosts": hosts_sql, "populated": instances_sql} if populate else {"ghosts": hosts_sql}
    for setting, sql in steps.items():
        # Each transaction is of a size that the database's log can take.
        for first in range(lab.settings.get(setting, 0) + 1, count + 1, 1000):
            last = min(count, first + 999)
            lab.sql(f"USE nova; BEGIN; {sql(lab, first, last)} COMMIT;")
            lab.settings[setting] = last
            lab.save()
    lab.sql("ANALYZE TABLE nova.services, nova.compute_nodes, nova.instances, nova_api.aggregate_hosts,"
            "placement.resource_providers, placement.inventories, placement.allocations")
    lab.start("ghosts")
    if lab.pid("scheduler"):
        announce_ghosts(lab)


def hosts_sql(lab: Lab, first: int, last: int) -> str:
    """Copies node-001's rows."""
    def copy(table: str, where: str, **changed: str) -> str:
        values = {name: changed.get(name, f"model.`{name}`") for name in columns(lab, table)}
        return insert(table, f"seq_{first}_to_{last} JOIN {table} model ON {where}", values)
    name, node = host_of("seq"), uuid_of(NODE, "seq")
    host = "model.host = 'node-001'"
    live, supply = host + " AND model.deleted = 0", "model.resource_provider_id = @model"
    provider = f"(SELECT id FROM placement.resource_providers WHERE uuid = {node})"
    return "".join([
        "SELECT id INTO @model FROM placement.resource_providers WHERE name = 'node-001';",
        copy("nova.services", live, host=name, uuid=uuid_of(SERVICE, "seq"), disabled="0", forced_down="0"),
        copy("nova.compute_nodes", live, host=name, hypervisor_hostname=name, uuid=node, vcpus_used="0",
             service_id=f"(SELECT id FROM nova.services WHERE uuid = {uuid_of(SERVICE, 'seq')})",
             memory_mb_used="512", free_ram_mb="memory_mb - 512", local_gb_used="0", stats="'{}'",
             free_disk_gb="local_gb", running_vms="0", current_workload="0", numa_topology="NULL"),
        copy("nova_api.host_mappings", host, host=name),
        copy("placement.resource_providers", "model.id = @model", name=name, uuid=node),
        "UPDATE placement.resource_providers SET root_provider_id = id"
        " WHERE root_provider_id = @model AND name LIKE 'ghost-%';",
        copy("placement.inventories", supply, resource_provider_id=provider),
        copy("placement.resource_provider_traits", supply, resource_provider_id=provider),
    ])


def instances_sql(lab: Lab, first: int, last: int) -> str:
    """Writes what Nova and Placement keep of running servers, each made by the recorded call."""
    spec = json.loads((Path(__file__).parent / "call.json").read_text())["args"]["spec_obj"]
    request = spec["nova_object.data"]
    project, user = f"'{request['project_id']}'", f"'{request['user_id']}'"
    each = f"seq_{first}_to_{last} ghost JOIN seq_1_to_{INSTANCES} place"
    number = f"ghost.seq * {STRIDE} + place.seq"
    instance, host, node = uuid_of(INSTANCE, number), host_of("ghost.seq"), uuid_of(NODE, "ghost.seq")
    row = {
        "uuid": instance, "created_at": LONG_AGO, "updated_at": LONG_AGO, "launched_at": LONG_AGO, "deleted": "0",
        "project_id": project, "user_id": user, "host": host, "node": host, "display_name": f"CONCAT('vm-', {number})",
        "vm_state": "'active'", "power_state": "1", "hidden": "0", "vcpus": "1", "memory_mb": "512", "root_gb": "1",
        "ephemeral_gb": "0", "instance_type_id": "1", "image_ref": f"'{request['image']['nova_object.data']['id']}'"}
    if "compute_id" in columns(lab, "nova.instances"):
        row["compute_id"] = f"(SELECT id FROM nova.compute_nodes WHERE uuid = {node})"
    stats = {"num_instances": str(INSTANCES), "num_vm_active": str(INSTANCES), "io_workload": "0"}
    vcpus, memory, disk = (INSTANCES * amount for amount in AMOUNTS.values())
    these = f"BETWEEN {host_of(str(first))} AND {host_of(str(last))}"
    return "".join([
        insert("nova.instances", each, row),
        insert("nova.instance_extra", each, {"instance_uuid": instance, "deleted": "0", "flavor": quoted(
            {"cur": request["flavor"], "old": None, "new": None})}),
        insert("nova_api.request_specs", each, {
            "instance_uuid": instance, "spec": f"REPLACE({quoted(spec)}, '{request['instance_uuid']}', {instance})"}),
        insert("nova_api.instance_mappings", each, {
            "instance_uuid": instance, "project_id": project, "user_id": user, "queued_for_delete": "0",
            "cell_id": "(SELECT id FROM nova_api.cell_mappings WHERE name = 'cell1')"}),
        f"UPDATE nova.compute_nodes SET updated_at = UTC_TIMESTAMP(), running_vms = {INSTANCES}, vcpus_used = {vcpus},"
        f" memory_mb_used = memory_mb_used + {memory}, free_ram_mb = free_ram_mb - {memory}, local_gb_used = {disk},"
        f" free_disk_gb = local_gb - {disk}, stats = {quoted(stats)} WHERE host {these};",
        f"INSERT IGNORE INTO placement.projects (external_id) VALUES ({project});",
        f"INSERT IGNORE INTO placement.users (external_id) VALUES ({user});",
        insert("placement.consumers", each, {
            "uuid": instance, "generation": "1",
            "project_id": f"(SELECT id FROM placement.projects WHERE external_id = {project})",
            "user_id": f"(SELECT id FROM placement.users WHERE external_id = {user})"}),
        *(insert("placement.allocations", each, {
            "consumer_id": instance, "used": str(amount),
            "resource_provider_id": f"(SELECT id FROM placement.resource_providers WHERE uuid = {node})",
            "resource_class_id": f"(SELECT id FROM placement.resource_classes WHERE name = '{name}')"})
          for name, amount in AMOUNTS.items()),
        f"UPDATE placement.resource_providers SET generation = generation + {INSTANCES} WHERE name {these};",
        sets_sql(first, last, project, user),
    ])


def sets_sql(first: int, last: int, project: str, user: str) -> str:
    """Puts neighbouring ghosts in aggregates, and their first instances in groups. Both are numbered from 0."""
    ghosts = f"seq_{first}_to_{last}"
    group, rack = uuid_of(GROUP, f"(seq - 1) DIV {GROUP_SIZE}"), uuid_of(RACK, f"(seq - 1) DIV {RACK_SIZE}")
    new_groups, new_racks = (f"{ghosts} WHERE seq MOD {size} = 1" for size in (GROUP_SIZE, RACK_SIZE))
    group_id = f"(SELECT id FROM nova_api.instance_groups WHERE uuid = {group})"
    rack_id = f"(SELECT id FROM nova_api.aggregates WHERE uuid = {rack})"
    return "".join([
        insert("nova_api.instance_groups", new_groups,
               {"uuid": group, "name": "'ghosts'", "project_id": project, "user_id": user}),
        insert("nova_api.instance_group_policy", new_groups, {"group_id": group_id, "policy": "'anti-affinity'"}),
        insert("nova_api.instance_group_member", ghosts,
               {"group_id": group_id, "instance_uuid": uuid_of(INSTANCE, f"seq * {STRIDE} + 1")}),
        insert("nova_api.aggregates", new_racks, {"uuid": rack, "name": "CONCAT('rack-', seq)"}),
        insert("nova_api.aggregate_metadata", new_racks, {"aggregate_id": rack_id, "key": "'rack'", "value": "seq"}),
        insert("nova_api.aggregate_hosts", ghosts, {"aggregate_id": rack_id, "host": host_of("seq")}),
    ])


def announce_ghosts(lab: Lab) -> None:
    """Says twice what each ghost has. Until then nova-scheduler asks the database for each, in every call."""
    import amqp
    with amqp.Connection(f"127.0.0.1:{lab.port('rabbit')}", "lab", lab.password, confirm_publish=True) as broker:
        channel = broker.channel()
        channel.exchange_declare("scheduler_fanout", "fanout", durable=nova_release() > 26, auto_delete=True)
        for _ in range(2):
            for number in range(1, lab.settings["ghosts"] + 1):
                places = range(1, INSTANCES + 1) if number <= lab.settings.get("populated", 0) else range(0)
                instances = [f"{INSTANCE:08}-0000-4000-8000-{number * STRIDE + place:012}" for place in places]
                cast = {"method": "sync_instance_info", "version": "4.2", "_unique_id": uuid.uuid4().hex,
                        "_context_is_admin": True,
                        "args": {"host_name": f"ghost-{number:05}", "instance_uuids": instances}}
                body = json.dumps({"oslo.version": "2.0", "oslo.message": json.dumps(cast)})
                channel.basic_publish(amqp.Message(body, content_type="application/json",
                                                   content_encoding="utf-8"), "scheduler_fanout")
            time.sleep(1 + lab.settings["ghosts"] / 100)


def serve_ghosts(lab: Lab) -> None:
    """Keeps the ghosts' services up."""
    while True:
        lab.sql("UPDATE nova.services SET last_seen_up=UTC_TIMESTAMP() WHERE host LIKE 'ghost-%'")
        time.sleep(lab.settings["report_interval"])
