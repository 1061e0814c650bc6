"""Installs the lab, and brings it up and down."""

from __future__ import annotations

import argparse
import secrets
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from configuration import configure
from debian import chosen_release
from networks import configure_neutron, create_neutron_database
from processes import NO_SYNC, PORTS, QEMU_HOSTS, SERVICES, Lab, LabError, listening, nova_release
from qemuhosts import has_reported

DATABASES = ["keystone", "placement", "glance", "nova_api", "nova_cell0", "nova", "nova_cell2"]
READER_RIGHTS = [
    "SELECT (id, uuid, name, disabled) ON nova_api.cell_mappings",
    *(f"SELECT ON nova_api.{table}" for table in """alembic_version host_mappings instance_mappings build_requests
        request_specs aggregates aggregate_hosts aggregate_metadata instance_groups instance_group_member
        instance_group_policy flavors flavor_extra_specs""".split()),
    *(f"SELECT ON {cell}.{table}" for cell in ("nova", "nova_cell2")
      for table in "alembic_version services compute_nodes instances instance_extra pci_devices migrations".split())]
FLAVORS = {"small": (1, 512, 1), "medium": (2, 2048, 10), "huge": (999, 512, 1)}
# No host can run the image "foreign".
IMAGES: dict[str, dict[str, str]] = {"tiny": {}, "other": {}, "foreign": {"hw_architecture": "s390x"}}


def create_schemas(lab: Lab) -> None:
    lab.sql("".join(f"CREATE DATABASE IF NOT EXISTS {name};" for name in DATABASES) + "".join(
        f"CREATE USER {user}@'127.0.0.1' IDENTIFIED BY '{lab.password}';" for user in ("lab", "reader"))
        + "GRANT ALL ON *.* TO lab@'127.0.0.1' WITH GRANT OPTION;")
    identity = lab.url("keystone") + "/v3"
    chains = {
        "nova-manage": [lab.program("manage", "nova", *words.split()) for words in (
            "api_db sync", "cell_v2 map_cell0", "cell_v2 create_cell --name cell1", "db sync")],
        "nova-manage2": [lab.program("manage", "nova", "db", "sync", "--local_cell", config="nova-cell2")],
        "keystone-manage": [
            ["keystone-manage", "--config-file", f"{lab.etc}/keystone.conf", *words.split()] for words in (
                "db_sync", f"bootstrap --bootstrap-password {lab.password} --bootstrap-region-id RegionOne "
                f"--bootstrap-public-url {identity} --bootstrap-internal-url {identity}")],
        "placement-manage": [["placement-manage", "--config-file", f"{lab.etc}/placement.conf", "db", "sync"]],
    }
    if lab.settings["real"]:
        chains["glance-manage"] = [lab.program("manage", "glance", "db_sync", config="glance-api")]

    def run_chain(name: str) -> None:
        for command in chains[name]:
            lab.run(name, command)
    with ThreadPoolExecutor() as pool:
        list(pool.map(run_chain, chains))
    # The second cell is mapped with templates, which Nova fills in from its configuration.
    lab.run("nova-manage", lab.program(
        "manage", "nova", "cell_v2", "create_cell", "--name", "cell2",
        "--database_connection", "{scheme}://{username}:{password}@{hostname}:{port}/nova_cell2",
        "--transport-url", "{scheme}://{username}:{password}@{hostname}:{port}/cell2"))
    lab.sql("".join(f"GRANT {right} TO reader@'127.0.0.1';" for right in READER_RIGHTS))


def log_in(lab: Lab) -> str:
    """Takes an administrator's token, and returns the project's id."""
    domain: dict[str, Any] = {"domain": {"id": "default"}}
    reply = lab.call("POST", lab.url("keystone") + "/v3/auth/tokens", {"auth": {
        "identity": {"methods": ["password"],
                     "password": {"user": {"name": "admin", "password": lab.password, **domain}}},
        "scope": {"project": {"name": "admin", **domain}}}})
    return str(reply["token"]["project"]["id"])


def create_catalog(lab: Lab) -> None:
    project, base = log_in(lab), lab.url("keystone") + "/v3"
    for kind, url in (("compute", lab.url("api") + "/v2.1"), ("placement", lab.url("placement")),
                      ("image", lab.url("glance")), ("network", lab.url("neutron"))):
        service = lab.call("POST", base + "/services", {"service": {"type": kind, "name": kind}})["service"]
        for interface in ("public", "internal"):
            lab.call("POST", base + "/endpoints", {"endpoint": {
                "service_id": service["id"], "interface": interface, "url": url, "region_id": "RegionOne"}})
    user = lab.call("POST", base + "/users", {"user": {"name": "reader", "password": lab.password}})["user"]
    admin = lab.call("GET", base + "/users?name=admin")["users"][0]
    roles = {role["name"]: role["id"] for role in lab.call("GET", base + "/roles")["roles"]}
    # These are the least rights that the manual gives. Nova's own account needs the role service too.
    grants = [(f"projects/{project}", user, "service"), (f"projects/{project}", admin, "service")]
    if nova_release() == 26:
        grants = [("system", user, "reader")]
    for scope, member, role in grants:
        lab.call("PUT", f"{base}/{scope}/users/{member['id']}/roles/{roles[role]}")


def create_samples(lab: Lab) -> None:
    for name, (vcpus, ram, disk) in FLAVORS.items():
        lab.call("POST", lab.url("api") + "/v2.1/flavors",
                  {"flavor": {"id": name, "name": name, "vcpus": vcpus, "ram": ram, "disk": disk}})
    for name, properties in IMAGES.items():
        image = lab.call("POST", lab.url("glance") + "/v2/images", {
            "name": name, "disk_format": "raw", "container_format": "bare", "visibility": "public", **properties})
        lab.call("PUT", f"{lab.url('glance')}/v2/images/{image['id']}/file", bytes(1024))


def up(lab: Lab, args: argparse.Namespace) -> None:
    began = time.monotonic()

    def say(text: str) -> None:
        print(f"{time.monotonic() - began:6.1f}s {text}", file=sys.stderr, flush=True)
    fresh = not lab.settings.get("ready")
    prepare(lab, args, fresh)
    start_foundations(lab, fresh, say)
    computes = ("compute", "compute2")
    for name in computes:
        if not lab.pid(name):
            (lab.state / f"{name}.ready").unlink(missing_ok=True)
    lab.start("conductor", "conductor2", "api")
    if args.no_scheduler:
        lab.stop("scheduler")
    else:
        lab.start("scheduler")
    lab.await_service("api")
    qemu_hosts = QEMU_HOSTS if lab.settings["real"] else []
    lab.start(*computes, *qemu_hosts)  # Not earlier: they would wait ten seconds for a missing conductor.
    if fresh:
        create_samples(lab)
    lab.settings["ready"] = True
    lab.save()
    say("nova-api")
    for name in computes:
        lab.await_service(name, (lab.state / f"{name}.ready").exists, 180 + 5 * lab.settings["nodes"])
    for name in qemu_hosts:
        lab.await_service(name, partial(has_reported, lab, name))
    lab.run("nova-manage", lab.program("manage", "nova", "cell_v2", "discover_hosts"))
    if lab.settings.get("ghosts"):
        lab.start("ghosts")
    say("compute nodes")


def prepare(lab: Lab, args: argparse.Namespace, fresh: bool) -> None:
    """Settles the settings, and stops the services that run with others."""
    if fresh:
        down(lab, wipe=True)
        lab.state.mkdir(mode=0o700, parents=True)
        lab.settings = {"port": args.port or 25000, "password": secrets.token_hex(12), "debian": chosen_release(lab),
                        "real": args.real}
    elif args.port not in (None, lab.settings["port"]):
        raise LabError(f"this lab uses port {lab.settings['port']}; run down --wipe to change it")
    elif args.real and not lab.settings["real"]:
        raise LabError("this lab was made without --real; run down --wipe to change that")
    for name in PORTS:
        if name in SERVICES and not lab.pid(name) and listening(lab.port(name)):
            raise LabError(f"port {lab.port(name)} is taken")
    wanted = {"nodes": max(args.nodes, lab.settings.get("nodes", 0)), "set": args.set,
              "report_interval": args.report_interval}
    if any(lab.settings.get(key) != value for key, value in wanted.items()):
        lab.stop("ghosts", "compute", "compute2", "scheduler", "api", "conductor", "conductor2", *QEMU_HOSTS)
    lab.settings.update(wanted)
    lab.save()
    configure(lab)
    if lab.settings["real"]:
        configure_neutron(lab)


def start_foundations(lab: Lab, fresh: bool, say: Callable[[str], None]) -> None:
    lab.start("epmd")
    lab.await_service("epmd")
    lab.start("rabbit")
    if fresh:
        lab.run("db", [NO_SYNC, "mariadb-install-db", f"--defaults-file={lab.etc}/my.cnf", "--skip-test-db"])
    lab.start("db")
    lab.await_service("db")
    if fresh:
        create_schemas(lab)
    if fresh and lab.settings["real"]:
        create_neutron_database(lab)
    say("database")
    lab.start("keystone", "placement", "glance", "neutron")
    lab.await_service("keystone")
    if fresh:
        create_catalog(lab)
    for name in ("rabbit", "placement", "glance", "neutron"):
        lab.await_service(name)
    say("RabbitMQ, Keystone, Placement, Glance, Neutron")


def down(lab: Lab, wipe: bool) -> None:
    with ThreadPoolExecutor(len(SERVICES)) as pool:
        list(pool.map(lab.stop, SERVICES))
    if wipe and lab.settings:
        shutil.rmtree(lab.state)
