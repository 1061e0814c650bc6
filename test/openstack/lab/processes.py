"""A lab's folders, ports and processes."""

from __future__ import annotations

import getpass
import importlib.metadata
import json
import os
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

PYTHON = "/usr/bin/python3"
SELF = str(Path(__file__).resolve().parent)
# This folder of the lab's Debian has the files of the packages that are only unpacked.
UNPACKED = Path("/opt/unpacked")
# This runs a program that then never waits for the disk. A lab need not outlast a crash of the machine.
NO_SYNC = "eatmydata"
# Offsets from the base port. Erlang takes the ports from "dist" up to the last of the span.
PORTS = {"keystone": 0, "placement": 1, "api": 2, "glance": 3, "neutron": 4,
         "rabbit": 5, "db": 6, "epmd": 7, "rabbit-tls": 8, "dist": 9}
SPAN = 16
QEMU_HOSTS = ["qemu-1", "qemu-2"]
# The services conductor2 and compute2 belong to the second cell.
SERVICES = ["epmd", "rabbit", "db", "keystone", "placement", "glance", "neutron",
            "conductor", "conductor2", "api", "scheduler", "compute", "compute2", "ghosts", *QEMU_HOSTS]


class LabError(Exception):
    """A failure that the user can act on."""


def nova_release() -> int:
    return int(importlib.metadata.version("nova").partition(".")[0])


def wait_for(what: str, ready: Callable[[], object], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise LabError(f"gave up waiting for {what}")
        time.sleep(0.2)


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def birth(pid: int) -> str | None:
    """When a live process began, which tells it from a later one with its id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]


class Lab:
    """All that a lab writes lies under one folder, and a wipe removes what is in its subfolder state."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.state = self.root / "state"
        self.etc = self.state / "etc"
        saved = self.state / "lab.json"
        self.settings: dict[str, Any] = json.loads(saved.read_text()) if saved.exists() else {}
        self.token = ""

    def save(self) -> None:
        (self.state / "lab.json").write_text(json.dumps(self.settings))

    def port(self, name: str) -> int:
        return int(self.settings["port"]) + PORTS[name]

    def url(self, name: str) -> str:
        return f"http://127.0.0.1:{self.port(name)}"

    @property
    def password(self) -> str:
        return str(self.settings["password"])

    def database(self, name: str) -> str:
        return f"mysql+pymysql://lab:{self.password}@127.0.0.1:{self.port('db')}/{name}"

    def broker(self, scheme: str, vhost: str = "") -> str:
        return f"{scheme}://lab:{self.password}@127.0.0.1:{self.port('rabbit')}/{vhost}"

    # Processes

    def environment(self) -> dict[str, str]:
        first, last = self.port("dist"), self.settings["port"] + SPAN - 1
        rabbit = self.state / "rabbit"
        return {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(self.state), "LANG": "C.UTF-8",
            "PYTHONWARNINGS": "ignore", "EVENTLET_NO_GREENDNS": "yes",
            "OS_KEYSTONE_CONFIG_DIR": str(self.etc), "OS_PLACEMENT_CONFIG_DIR": str(self.etc),
            "OS_GLANCE_CONFIG_DIR": str(self.etc), "OS_NOVA_CONFIG_DIR": str(self.etc),
            "ERL_EPMD_ADDRESS": "127.0.0.1", "ERL_EPMD_PORT": str(self.port("epmd")),
            # Also confines the helper nodes that RabbitMQ starts, and its test of whether its port is free.
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} "
                          r'-kernel inet_default_listen_options [{bind_to_device,<<\"lo\">>}] '
                          f"-kernel inet_dist_listen_min {first + 1} -kernel inet_dist_listen_max {last}",
            "RABBITMQ_NODENAME": "lab@localhost", "RABBITMQ_DIST_PORT": str(first),
            "RABBITMQ_CTL_DIST_PORT_MIN": str(first + 1), "RABBITMQ_CTL_DIST_PORT_MAX": str(last),
            "RABBITMQ_CONFIG_FILE": str(self.etc / "rabbitmq.conf"),
            "RABBITMQ_CONF_ENV_FILE": str(rabbit / "none"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(rabbit / "none.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(rabbit / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(rabbit), "RABBITMQ_LOG_BASE": str(rabbit), "RABBITMQ_LOGS": "-",
            "RABBITMQ_SCHEDULER_BIND_TYPE": "u",
        }

    def rabbit_program(self, name: str) -> str:
        return str(next(UNPACKED.glob(f"usr/lib/rabbitmq/lib/*/sbin/{name}")))

    def entry_point(self, name: str, module: str, config: str, *args: str) -> list[str]:
        """The command of an OpenStack program, whose launcher Debian ships with the system service."""
        code = f"import sys; sys.argv[0] = {name!r}; from {module} import main; sys.exit(main())"
        return [PYTHON, "-c", code, "--config-file", str(self.etc / f"{config}.conf"), *args]

    def program(self, module: str, project: str, *args: str, config: str = "") -> list[str]:
        return self.entry_point(f"{project}-{module}", f"{project}.cmd.{module}", config or project, *args)

    def command(self, name: str) -> list[str]:
        if name == "epmd":
            return ["epmd", "-address", "127.0.0.1", "-port", str(self.port("epmd"))]
        if name == "rabbit":
            return [NO_SYNC, self.rabbit_program("rabbitmq-server")]
        if name == "db":
            return [NO_SYNC, "mariadbd", f"--defaults-file={self.etc}/my.cnf"]
        if name in ("conductor", "scheduler") or name == "api" and nova_release() < 32:  # Then it became a WSGI module.
            return self.program(name, "nova")
        if name == "neutron" and self.settings["real"]:
            return self.entry_point("neutron-server", "neutron.cmd.eventlet.server", "neutron")
        if name == "conductor2":
            return self.program("conductor", "nova", config="nova-cell2")
        return [PYTHON, "-B", SELF, "--dir", str(self.root), "serve", name]

    def pid(self, name: str) -> int | None:
        try:
            pid, born = (self.state / "run" / name).read_text().split()
        except OSError:
            return None
        return int(pid) if birth(int(pid)) == born else None

    def log(self, name: str) -> Path:
        return self.state / "log" / f"{name}.log"

    def failure(self, name: str, what: str) -> LabError:
        """Quotes the log, which a test wipes when it ends."""
        return LabError(f"{name} {what}; {self.log(name)} ends with:\n{self.log(name).read_text()[-3000:]}")

    def start(self, *names: str) -> None:
        for name in names:
            if self.pid(name):
                continue
            with self.log(name).open("ab") as log:
                child = subprocess.Popen(self.command(name), env=self.environment(), cwd=self.state, stdout=log,
                                         stderr=log, stdin=subprocess.DEVNULL, start_new_session=True)
            (self.state / "run" / name).write_text(f"{child.pid} {birth(child.pid)}")

    def await_service(self, name: str, ready: Callable[[], object] | None = None, seconds: float = 180) -> None:
        def check() -> object:
            if not self.pid(name):
                raise self.failure(name, "has ended")
            return ready() if ready else listening(self.port(name))
        wait_for(f"{name}; see {self.log(name)}", check, seconds)

    def members(self, leader: int) -> list[int]:
        """The live processes of a service's process group."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if os.getpgid(int(entry.name)) == leader and birth(int(entry.name)):
                    found.append(int(entry.name))
            except OSError:
                pass
        return found

    def stop(self, *names: str) -> None:
        for name in names:
            leader = self.pid(name) or 0
            if not leader:
                continue
            os.killpg(leader, signal.SIGTERM)
            try:
                wait_for(name, lambda: not self.members(leader), 20 if name in ("db", "rabbit") else 3)
            except LabError:
                os.killpg(leader, signal.SIGKILL)
            (self.state / "run" / name).unlink()

    def run(self, name: str, command: list[str]) -> None:
        with self.log(name).open("ab") as log:
            # The queue manager of oslo.messaging fails unless the leader of its process group is alive.
            if subprocess.run(command, env=self.environment(), cwd=self.state, stdout=log, stderr=log,
                              start_new_session=True).returncode:
                raise self.failure(name, "failed")

    def sql(self, text: str) -> list[list[str]]:
        done = subprocess.run(["mariadb", "--no-defaults", f"--socket={self.state}/db.sock", "-NB",
                               "-u", getpass.getuser()], input=text, text=True, capture_output=True)
        if done.returncode:
            raise LabError(done.stderr[-500:])
        return [line.split("\t") for line in done.stdout.splitlines()]

    def call(self, method: str, url: str, body: object = None) -> Any:
        raw = isinstance(body, bytes)
        data = body if isinstance(body, bytes) else None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, method=method, headers={
            "Content-Type": "application/octet-stream" if raw else "application/json", "X-Auth-Token": self.token})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
                self.token = reply.headers.get("X-Subject-Token", self.token)
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            raise LabError(f"{method} {url}: {error.code} {error.read()[:300]!r}") from None
