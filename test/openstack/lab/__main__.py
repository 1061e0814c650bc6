"""A real OpenStack control plane on 127.0.0.1, from Debian's packages.

Real and unmodified: RabbitMQ, MariaDB, Keystone, Placement, nova-api,
nova-conductor, nova-scheduler and nova-compute's manager. Made up: the
hypervisor (a subclass of Nova's fake driver), Glance and Neutron.

    lab="python3 test/openstack/lab --dir .cache/openstack"
    $lab install
    $lab --port 25000 up
    $lab run openstack server create --flavor small --image tiny --nic none --wait vm1
    $lab stop scheduler
    $lab down

It runs as root, inside a Debian of its own, which install makes in
~/.cache/novasched-lab. The variable DEBIAN chooses the release: bookworm,
trixie (the default) or testing.

The first cell has node-001 to node-003, and the second node-901 and node-903.
Every node has two NUMA cells. Even-numbered nodes also have two child
providers with 2 VGPU each, and two PCI devices (alias "lab"). Nodes whose
number ends in 3 have 8 dedicated CPUs and 4 GB of huge pages in each cell.
A server with the property fail_builds=N fails on the first N hosts that try
to build it. The users "reader" (database, Keystone), "watcher" and "bridge"
(RabbitMQ) have the least rights for sync, shadow and serve.

With --real, Glance and Neutron are real too, PCI devices are in Placement, and
the first cell also has qemu-1 and qemu-2, with Nova's libvirt driver.
"""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

from bringup import down, up
from debian import Root, chosen_release, is_inside
from ghosts import add_ghosts, serve_ghosts
from hypervisor import serve_compute
from processes import QEMU_HOSTS, SERVICES, SPAN, Lab, LabError
from qemuhosts import serve_qemu_host
from standins import serve_standin
from webservices import serve_wsgi


def client_variables(lab: Lab) -> dict[str, str]:
    return {
        "OS_AUTH_URL": lab.url("keystone") + "/v3", "OS_USERNAME": "admin", "OS_PASSWORD": lab.password,
        "OS_PROJECT_NAME": "admin", "OS_USER_DOMAIN_NAME": "Default", "OS_PROJECT_DOMAIN_NAME": "Default",
        "OS_REGION_NAME": "RegionOne", "OS_COMPUTE_API_VERSION": "2.92", "OS_PLACEMENT_API_VERSION": "1.39",
        "LAB_AMQP_URL": lab.broker("amqp"), "LAB_NOVA_CONF": str(lab.etc / "nova.conf"),
    }


def env(lab: Lab) -> None:
    for key, value in client_variables(lab).items():
        print(f"export {key}={shlex.quote(value)}")


def status(lab: Lab) -> None:
    total = 0
    for name in SERVICES:
        leader, size = lab.pid(name), 0
        for pid in lab.members(leader) if leader else []:
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            size += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) // 1024
        total += size
        print(f"{name:10} {leader or 'stopped':>8} {size:5} MB")
    print(f"{'total':19} {total:5} MB")


def serve(lab: Lab, name: str) -> None:
    if name in ("neutron", "glance") and not lab.settings["real"]:
        serve_standin(lab, name)
    elif name in ("compute", "compute2"):
        serve_compute(lab, name)
    elif name in QEMU_HOSTS:
        serve_qemu_host(lab, name)
    elif name == "ghosts":
        serve_ghosts(lab)
    else:
        serve_wsgi(lab, name)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dir", type=Path, required=True, help="where the lab keeps everything")
    parser.add_argument("--port", type=int, help=f"the first of {SPAN} loopback ports (default 25000)")
    parser.add_argument("--real", action="store_true", help="for install and up: add the real parts, on trixie")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install", help="make the lab's Debian, unless it is there")
    bring = commands.add_parser("up", help="start the lab, or restart Nova with other settings")
    bring.add_argument("--nodes", type=int, default=3, help="compute hosts of the first cell")
    bring.add_argument("--no-scheduler", action="store_true")
    bring.add_argument("--report-interval", type=int, default=10, help="seconds; raise it for many nodes")
    bring.add_argument("--set", action="append", default=[], metavar="SECTION.NAME=VALUE", help="a nova.conf option")
    ghosts = commands.add_parser("ghosts", help="add hosts that exist only as rows; repeat after a scheduler's start")
    ghosts.add_argument("count", type=int)
    ghosts.add_argument("--populate", action="store_true", help="give each of them 20 instances")
    commands.add_parser("down", help="stop everything").add_argument("--wipe", action="store_true")
    commands.add_parser("env", help="print the variables for clients")
    commands.add_parser("status", help="list the services, with their memory")
    for verb in ("start", "stop"):
        commands.add_parser(verb, help=f"{verb} single services").add_argument("names", nargs="+", choices=SERVICES)
    commands.add_parser("sql", help="run a statement").add_argument("text")
    commands.add_parser("rabbitmqctl", help="run rabbitmqctl").add_argument("words", nargs=argparse.REMAINDER)
    commands.add_parser("run", help="run a client as the administrator").add_argument("words", nargs=argparse.REMAINDER)
    commands.add_parser("serve", help="(internal)").add_argument("name")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    lab = Lab(args.dir)
    if args.command == "install":
        Root(lab).install(args.real)
        return
    if not is_inside():
        Root(lab).enter()
    if args.command not in ("up", "down") and not lab.settings:
        raise LabError("run up first")
    if args.command != "down" and lab.settings and lab.settings.get("debian") != chosen_release(lab):
        raise LabError(f"this lab was not made on {chosen_release(lab)}; run down --wipe to change its release")
    match args.command:
        case "up": up(lab, args)
        case "ghosts": add_ghosts(lab, args.count, args.populate)
        case "down": down(lab, args.wipe)
        case "env": env(lab)
        case "status": status(lab)
        case "start": lab.start(*args.names)
        case "stop": lab.stop(*args.names)
        case "sql": print("\n".join("\t".join(row) for row in lab.sql(args.text)))
        case "run": os.execvpe(args.words[0], args.words, lab.environment() | client_variables(lab))
        case "rabbitmqctl":
            sys.exit(subprocess.run([lab.rabbit_program("rabbitmqctl"), *args.words], env=lab.environment()).returncode)
        case "serve": serve(lab, args.name)


if __name__ == "__main__":
    try:
        main()
    except (LabError, subprocess.CalledProcessError) as failure:
        sys.exit(f"lab: {failure}")
