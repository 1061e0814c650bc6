"""The root of a Debian release, in which the lab runs. Nothing is installed on the machine itself."""

from __future__ import annotations

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from processes import PYTHON, SELF, UNPACKED, Lab, LabError

RELEASES = ["bookworm", "trixie", "testing"]
DEFAULT_RELEASE = "trixie"
# This file in a root lists the packages that have been installed. A root without it is unfinished.
INSTALLED = "etc/novasched-lab"
# This marks a package in a list that is only unpacked, since its installation would ask questions or bring in much else.
UNPACK = "unpack "
UNWANTED_FILES = ["/usr/share/doc/*", "/usr/share/locale/*", "/usr/share/man/*"]
# The mounts are private to the command and its children, so nothing is ever left to unmount.
ENTER = """
root=$1 code=$2 lab=$3
shift 3
mkdir -p "$lab/shm"
for folder in /proc /sys /dev "$code" "$lab"; do
  mkdir -p "$root$folder"
  mount --rbind "$folder" "$root$folder"
done
mount --bind "$lab/shm" "$root/dev/shm"
mkdir -p "$root$PWD"
exec chroot "$root" env --chdir "$PWD" "$@"
"""


def is_inside() -> bool:
    return Path("/", INSTALLED).exists()


def chosen_release(lab: Lab) -> str:
    """A lab keeps the release that it began with."""
    release = os.environ.get("DEBIAN") or lab.settings.get("debian", DEFAULT_RELEASE)
    if release not in RELEASES:
        raise LabError(f"DEBIAN must be one of {', '.join(RELEASES)}, not {release}")
    return release


def output(*command: str) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def mirror() -> str:
    """The address from which this machine gets Debian's main archive."""
    for line in output("apt-get", "indextargets", "--format", "$(ORIGIN) $(RELEASE) $(REPO_URI)").splitlines():
        match line.split():
            case ["Debian", release, address] if "-" not in release:
                return address
    raise LabError("apt knows no mirror of Debian; run apt-get update")


def read_packages(file: str) -> set[str]:
    lines = (Path(SELF) / file).read_text().splitlines()
    return {line for line in lines if not line.startswith("#")}


class Root:
    """All labs and checkouts of one user share a release's root."""

    def __init__(self, lab: Lab) -> None:
        if os.geteuid() != 0:
            raise LabError("only root can enter the lab's Debian")
        self.lab = lab
        self.release = chosen_release(lab)
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.path = cache / "novasched-lab" / self.release
        self.installed = self.path / INSTALLED

    def command(self, *words: str) -> list[str]:
        """Wraps a command. The lab's code, its folder and the working folder have the same paths inside."""
        return ["unshare", "--mount", "sh", "-euc", ENTER, "enter", str(self.path), SELF, str(self.lab.root),
                f"DEBIAN={self.release}", "PATH=/usr/sbin:/usr/bin", "LC_ALL=C.UTF-8", "TMPDIR=/tmp", *words]

    def enter(self) -> NoReturn:
        """Begins this program again, inside."""
        if not self.installed.exists():
            raise LabError("run install first")
        command = self.command(PYTHON, "-B", SELF, *sys.argv[1:])
        os.execvp(command[0], command)

    def install(self, real: bool) -> None:
        """Does only what is left to do."""
        wanted = read_packages("packages.txt")
        if real:
            wanted |= read_packages("packages-real.txt")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.installed.exists():
                self.create()
            present = set(self.installed.read_text().splitlines())
            if wanted - present:
                self.add(wanted)
                self.installed.write_text("\n".join(sorted(present | wanted)))

    def add(self, lines: set[str]) -> None:
        unpacked = [line.removeprefix(UNPACK) for line in lines if line.startswith(UNPACK)]
        self.shell('apt-get -q update; apt-get -qy install --no-install-recommends "$@"; apt-get clean',
                   *(line for line in lines if not line.startswith(UNPACK)))
        self.shell(f'mkdir -p {UNPACKED}; cd {UNPACKED}; apt-get -q download "$@"; '
                   'for deb in *.deb; do dpkg-deb -x "$deb" .; rm "$deb"; done', *unpacked)

    def create(self) -> None:
        if not shutil.which("mmdebstrap"):
            raise LabError("mmdebstrap is missing; run apt-get install mmdebstrap")
        if self.path.exists():
            shutil.rmtree(self.path)
        # The root's apt reaches the mirror as this machine's does.
        apt_options = output("apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::Check-Date",
                             "Acquire::http::Proxy").splitlines()
        subprocess.run([
            "unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt",
            "--dpkgopt=force-unsafe-io", *(f"--dpkgopt=path-exclude={files}" for files in UNWANTED_FILES),
            *(f"--aptopt={option}" for option in apt_options), self.release, self.path, mirror()], check=True)
        # No package may start a service.
        policy = self.path / "usr/sbin/policy-rc.d"
        policy.write_text("#!/bin/sh\nexit 101\n")
        policy.chmod(0o755)
        shutil.copy("/etc/hosts", self.path / "etc")
        self.installed.touch()

    def shell(self, script: str, *words: str) -> None:
        subprocess.run(self.command("DEBIAN_FRONTEND=noninteractive", "sh", "-euc", script, "sh", *words), check=True)
