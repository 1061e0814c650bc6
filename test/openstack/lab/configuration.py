"""The configuration files of every service."""

from __future__ import annotations

import base64
import getpass
import json
import os
import shutil
import uuid

from processes import UNPACKED, Lab, nova_release

Sections = dict[str, dict[str, object]]
FILTERS = ["Compute", "ComputeCapabilities", "ImageProperties", "ServerGroupAntiAffinity",
           "ServerGroupAffinity", "SameHost", "DifferentHost", "NUMATopology", "PciPassthrough"]
# Kolla-Ansible's defaults. Nova 26 knows only one of them, so its lab has classic queues.
KOLLA_MESSAGING: dict[str, object] = {
    "rabbit_quorum_queue": True, "rabbit_transient_quorum_queue": True, "rabbit_stream_fanout": True,
    "rabbit_qos_prefetch_count": 1, "use_queue_manager": True}


def configure(lab: Lab) -> None:
    state = lab.state
    for folder in ("etc", "log", "run", "rabbit", "keys", "images", "instances", "locks"):
        (state / folder).mkdir(mode=0o700, exist_ok=True)
    for number in "01":
        if not (state / "keys" / number).exists():
            (state / "keys" / number).write_bytes(base64.urlsafe_b64encode(os.urandom(32)))
    # From Nova 27 on, a host starts a second time only if this file exists. The driver names the real uuids.
    (state / "compute_id").write_text(str(uuid.UUID(int=1)))
    if not (lab.etc / "tls.crt").exists():
        lab.run("openssl", ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "365",
                            "-subj", "/CN=lab", "-addext", "subjectAltName=IP:127.0.0.1",
                            "-keyout", f"{lab.etc}/tls.key", "-out", f"{lab.etc}/tls.crt"])
    files = other_files(lab) | {"nova.conf": nova_file(lab, "nova", ""),
                                "nova-cell2.conf": nova_file(lab, "nova_cell2", "cell2")}
    for file, sections in files.items():
        write_file(lab, file, sections)
    shutil.copy(UNPACKED / "usr/share/nova-common/api-paste.ini", lab.etc)
    configure_broker(lab)


def write_file(lab: Lab, name: str, sections: Sections) -> None:
    (lab.etc / name).write_text("".join(
        f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in options.items()) + "\n"
        for section, options in sections.items()))


def configure_broker(lab: Lab) -> None:
    """Each cell has a virtual host. No service uses "spare", so a test may declare there what it likes."""
    vhosts = ["/", "cell2", "spare", "neutron"]
    (lab.etc / "definitions.json").write_text(json.dumps({
        "vhosts": [{"name": name} for name in vhosts],
        "users": [{"name": name, "password": lab.password, "tags": ""} for name in ("lab", "watcher", "bridge")],
        "permissions": [rights | {"vhost": name} for name in vhosts for rights in (
            {"user": "lab", "configure": ".*", "write": ".*", "read": ".*"},
            {"user": "bridge", "configure": "^(nova$|scheduler)", "write": r"^(scheduler|amq\.default$)",
             "read": "^(nova$|scheduler)"},
            {"user": "watcher", "configure": "^novasched-shadow-", "write": "^novasched-shadow-",
             "read": "^(nova$|novasched-shadow-)"})]}))
    (lab.etc / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{lab.port('rabbit')}\nlisteners.ssl.1 = 127.0.0.1:{lab.port('rabbit-tls')}\n"
        f"ssl_options.certfile = {lab.etc}/tls.crt\nssl_options.keyfile = {lab.etc}/tls.key\n"
        f"load_definitions = {lab.etc}/definitions.json\n")


def login(lab: Lab) -> dict[str, object]:
    return {"auth_type": "password", "auth_url": lab.url("keystone") + "/v3", "username": "admin",
            "password": lab.password, "project_name": "admin", "user_domain_id": "default",
            "project_domain_id": "default"}


def token_check(lab: Lab) -> dict[str, object]:
    return login(lab) | {"www_authenticate_uri": lab.url("keystone"), "interface": "public"}


def other_files(lab: Lab) -> dict[str, Sections]:
    state, guard = lab.state, token_check(lab)
    keys: dict[str, object] = {"key_repository": state / "keys"}
    files: dict[str, Sections] = {
        "my.cnf": {"mysqld": {
            "user": getpass.getuser(), "datadir": state / "db", "socket": state / "db.sock",
            "pid-file": state / "db.pid", "bind-address": "127.0.0.1", "port": lab.port("db"),
            "skip-name-resolve": 1, "max_connections": 500, "character-set-server": "utf8mb3",
            "innodb_buffer_pool_size": "2G",  # Only a large fleet of ghosts touches that much.
            "innodb_log_file_size": "32M", "ssl-cert": lab.etc / "tls.crt", "ssl-key": lab.etc / "tls.key"}},
        "keystone.conf": {
            "DEFAULT": {"use_stderr": True}, "database": {"connection": lab.database("keystone")},
            "fernet_tokens": keys, "fernet_receipts": keys, "credential": keys,
            "identity": {"password_hash_rounds": 4}, "token": {"expiration": 86400},
            "cache": {"enabled": True, "backend": "dogpile.cache.memory"}},
        "placement.conf": {
            "DEFAULT": {"use_stderr": True}, "keystone_authtoken": guard,
            "placement_database": {"connection": lab.database("placement")}},
        "glance-api.conf": {
            "DEFAULT": {"use_stderr": True, "enabled_backends": "files:file"},
            "database": {"connection": lab.database("glance")}, "keystone_authtoken": guard,
            "paste_deploy": {"flavor": "keystone",
                             "config_file": UNPACKED / "usr/share/glance-common/glance-api-paste.ini"},
            "glance_store": {"default_backend": "files"}, "files": {"filesystem_store_datadir": state / "images"},
            "os_glance_staging_store": {"filesystem_store_datadir": state / "staging"},
            "os_glance_tasks_store": {"filesystem_store_datadir": state / "tasks"}},
    }
    if lab.settings["real"]:
        # Neutron's events race with a server's deletion. MariaDB 11.8 would fail one write, and Nova does not retry it.
        files["my.cnf"]["mysqld"]["innodb_snapshot_isolation"] = "OFF"
    return files


def nova_file(lab: Lab, database: str, vhost: str) -> Sections:
    state, beat = lab.state, lab.settings["report_interval"]
    device = {"vendor_id": "1af4", "product_id": "10f0"}
    filters = FILTERS if nova_release() >= 28 else ["AvailabilityZone", *FILTERS]
    sections: Sections = {
        "DEFAULT": {
            "host": "controller", "my_ip": "127.0.0.1", "state_path": state, "use_stderr": True,
            "transport_url": lab.broker("rabbit", vhost), "enabled_apis": "osapi_compute",
            "osapi_compute_listen": "127.0.0.1", "osapi_compute_listen_port": lab.port("api"),
            "osapi_compute_workers": 1, "compute_driver": "fake.LabDriver", "allow_resize_to_same_host": True,
            "initial_ram_allocation_ratio": 1.5,  # The tests count on it, and the default differs by release.
            "report_interval": beat, "service_down_time": 6 * beat, "update_resources_interval": 6 * beat},
        "api_database": {"connection": lab.database("nova_api")},
        "database": {"connection": lab.database(database)},
        "keystone_authtoken": token_check(lab), "placement": login(lab), "neutron": login(lab),
        "oslo_concurrency": {"lock_path": state / "locks"},
        "conductor": {"workers": 1}, "scheduler": {"workers": 1}, "vnc": {"enabled": False},
        "quota": {"driver": "nova.quota.NoopQuotaDriver"},
        # Without this, one failed build would keep a host out of all later scenarios.
        "compute": {"consecutive_build_service_disable_threshold": 0},
        "filter_scheduler": {"enabled_filters": ",".join(f"{name}Filter" for name in filters)},
        "pci": {"device_spec": json.dumps(device),
                "alias": json.dumps(device | {"name": "lab", "device_type": "type-PCI"})},
        "oslo_messaging_notifications": {"driver": "noop"},
    }
    if nova_release() > 26:
        # Queues are named after the host and the program, and each cell runs the same programs.
        sections["oslo_messaging_rabbit"] = KOLLA_MESSAGING | {"hostname": vhost or "cell1"}
    if nova_release() >= 33:
        # The manager misreads /proc once a process has a space in its name, and then gives one reply queue out twice.
        sections["oslo_messaging_rabbit"]["use_queue_manager"] = False
    if lab.settings["real"]:
        sections["scheduler"]["query_placement_for_routed_network_aggregates"] = True
        sections["filter_scheduler"]["pci_in_placement"] = True
        sections["pci"]["report_in_placement"] = True
    for option in lab.settings["set"]:
        key, _, value = option.partition("=")
        section, _, name = key.rpartition(".")
        sections.setdefault(section or "DEFAULT", {})[name] = value
    return sections
