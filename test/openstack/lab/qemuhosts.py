"""Compute hosts with Nova's real libvirt driver, each with a libvirtd of its own and emulated qemu."""

from __future__ import annotations

import os
import uuid

from configuration import nova_file, write_file
from processes import QEMU_HOSTS, Lab

# A host has its own name, libvirt folders and process ids. Its guests therefore end when this script does.
RUN_HOST = """
hostname "$1"
cd "$2"
shift 2
for folder in /run /etc/libvirt /var/lib/libvirt /var/log/libvirt; do
  mkdir -p "$folder" ".$folder"
  mount --bind ".$folder" "$folder"
done
mount --bind hosts /etc/hosts
trap exit TERM
libvirtd --daemon
setsid "$@" &
wait
"""


def configure_host(lab: Lab, name: str) -> None:
    folder = lab.state / name
    libvirt = folder / "etc/libvirt"
    instances = lab.state / "instances"
    libvirt.mkdir(parents=True, exist_ok=True)
    # libvirt migrates neither to 127.0.0.1 nor between two hosts with one uuid.
    addresses = {host: f"127.0.0.{number}" for number, host in enumerate(QEMU_HOSTS, 2)}
    (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{ip} {host}\n" for host, ip in addresses.items()))
    (libvirt / "libvirtd.conf").write_text(
        f'host_uuid = "{uuid.uuid5(uuid.NAMESPACE_DNS, name)}"\nauth_unix_ro = "none"\nauth_unix_rw = "none"\n'
        'unix_sock_rw_perms = "0700"\n')
    (libvirt / "qemu.conf").write_text(
        'user = "root"\ngroup = "root"\nsecurity_driver = "none"\nstdio_handler = "file"\nremember_owner = 0\n'
        f'cgroup_controllers = []\nnamespaces = []\nmigration_address = "{addresses[name]}"\n'
        f'shared_filesystems = ["{instances}"]\n')
    sections = nova_file(lab, "nova", "")
    # With one address and one folder of instances, the hosts see that they share their disks, and need no ssh.
    sections["DEFAULT"] |= {"host": name, "compute_driver": "libvirt.LibvirtDriver", "state_path": folder,
                            "instances_path": instances}
    sections["DEFAULT"]["shutdown_timeout"] = 0  # The guests have no operating system that could shut down.
    sections["libvirt"] = {
        "virt_type": "qemu", "cpu_mode": "none",
        "live_migration_uri": f"qemu+unix:///system?socket={lab.state}/%s/run/libvirt/libvirt-sock"}
    sections["nova_sys_admin"] = {"helper_command": "privsep-helper"}  # It is root already, and needs no sudo.
    sections["oslo_messaging_rabbit"]["hostname"] = name
    del sections["pci"]  # The machine's own devices are not the lab's to hand out.
    del sections["database"], sections["api_database"]  # nova-compute logs errors if it is given these.
    write_file(lab, f"{name}.conf", sections)


def serve_qemu_host(lab: Lab, name: str) -> None:
    configure_host(lab, name)
    os.execvp("unshare", [
        "unshare", "--uts", "--pid", "--kill-child", "--mount-proc", "--propagation", "unchanged",
        "sh", "-euc", RUN_HOST, name, name, str(lab.state / name), *lab.program("compute", "nova", config=name)])


def has_reported(lab: Lab, name: str) -> bool:
    return bool(lab.sql(f"SELECT 1 FROM nova.services WHERE host = '{name}' AND report_count > 0"))
