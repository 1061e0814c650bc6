"""Ghosts: hosts that exist only as rows, to measure a scheduler on a large fleet."""

from __future__ import annotations

import json
import time
import uuid

from processes import Lab


def add_ghosts(lab: Lab, count: int) -> None:
    """Copies node-001's rows. Schedulers see such hosts as up, but nothing builds a server on them."""
    def copy(table: str, where: str, **changed: str) -> str:
        if table not in columns:
            columns[table] = [row[0] for row in lab.sql(f"SHOW COLUMNS FROM {table}") if row[0] != "id"]
        names = columns[table]
        values = ",".join(changed.get(name, f"`{name}`") for name in names)
        return f"INSERT INTO {table} (`{'`,`'.join(names)}`) SELECT {values} FROM {table} WHERE {where};\n"
    columns: dict[str, list[str]] = {}
    host = "host='node-001'"
    live, model = host + " AND deleted=0", "resource_provider_id=@model"
    text = "BEGIN; SELECT id INTO @model FROM placement.resource_providers WHERE name='node-001';\n"
    for number in range(lab.settings.get("ghosts", 0) + 1, count + 1):
        name, node = f"'ghost-{number:05}'", f"'{uuid.uuid4()}'"
        text += copy("nova.services", live, host=name, uuid=f"'{uuid.uuid4()}'", disabled="0", forced_down="0")
        text += copy("nova.compute_nodes", live, host=name, hypervisor_hostname=name, uuid=node, vcpus_used="0",
                     memory_mb_used="512", free_ram_mb="memory_mb-512", local_gb_used="0", stats="'{}'",
                     free_disk_gb="local_gb", running_vms="0", current_workload="0", numa_topology="NULL")
        text += copy("nova_api.host_mappings", host, host=name)
        text += copy("placement.resource_providers", "id=@model", name=name, uuid=node)
        text += ("SET @new=LAST_INSERT_ID();"
                 "UPDATE placement.resource_providers SET root_provider_id=id WHERE id=@new;")
        text += copy("placement.inventories", model, resource_provider_id="@new")
        text += copy("placement.resource_provider_traits", model, resource_provider_id="@new")
    lab.sql(text + "COMMIT;")
    lab.settings["ghosts"] = max(count, lab.settings.get("ghosts", 0))
    lab.save()
    lab.start("ghosts")
    announce_ghosts(lab)


def announce_ghosts(lab: Lab) -> None:
    """Says twice that each ghost is empty. Until then nova-scheduler asks the database for each, in every call."""
    import amqp
    with amqp.Connection(f"127.0.0.1:{lab.port('rabbit')}", "lab", lab.password, confirm_publish=True) as broker:
        channel = broker.channel()
        channel.exchange_declare("scheduler_fanout", "fanout", auto_delete=True)
        for _ in range(2):
            for number in range(1, lab.settings["ghosts"] + 1):
                cast = {"method": "sync_instance_info", "version": "4.2", "_unique_id": uuid.uuid4().hex,
                        "_context_is_admin": True,
                        "args": {"host_name": f"ghost-{number:05}", "instance_uuids": []}}
                body = json.dumps({"oslo.version": "2.0", "oslo.message": json.dumps(cast)})
                channel.basic_publish(amqp.Message(body, content_type="application/json",
                                                   content_encoding="utf-8"), "scheduler_fanout")
            time.sleep(1 + lab.settings["ghosts"] / 100)


def serve_ghosts(lab: Lab) -> None:
    """Keeps the ghosts' services up."""
    while True:
        lab.sql("UPDATE nova.services SET last_seen_up=UTC_TIMESTAMP() WHERE host LIKE 'ghost-%'")
        time.sleep(lab.settings["report_interval"])
