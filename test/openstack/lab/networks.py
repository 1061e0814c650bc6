"""Debian's real Neutron server. Its agents exist only as rows, so ports are bound but carry no traffic."""

from __future__ import annotations

import json

from configuration import login, token_check, write_file
from processes import UNPACKED, Lab

# The physical networks that each host reaches.
REACH = {"node-001": ["all", "rack1"], "node-002": ["all", "rack2"], "node-003": ["all", "rack2"],
         "node-901": ["all"], "node-903": ["all"]}


def configure_neutron(lab: Lab) -> None:
    write_file(lab, "neutron.conf", {
        "DEFAULT": {
            "bind_host": "127.0.0.1", "bind_port": lab.port("neutron"), "use_stderr": True, "state_path": lab.state,
            "api_paste_config": UNPACKED / "usr/share/neutron-common/api-paste.ini", "api_workers": 1,
            "rpc_workers": 0, "rpc_state_report_workers": 0, "transport_url": lab.broker("rabbit", "neutron"),
            "core_plugin": "ml2", "service_plugins": "segments", "dhcp_agent_notification": False,
            "agent_down_time": 86400},
        "database": {"connection": lab.database("neutron")},
        "keystone_authtoken": token_check(lab), "nova": login(lab), "placement": login(lab),
        "oslo_concurrency": {"lock_path": lab.state / "locks"},
        "ml2": {"type_drivers": "flat,local", "mechanism_drivers": "openvswitch"}})


def create_neutron_database(lab: Lab) -> None:
    lab.sql("CREATE DATABASE neutron")
    lab.run("neutron-manage", lab.entry_point(
        "neutron-db-manage", "neutron.db.migration.cli", "neutron", "upgrade", "heads"))
    for host, networks in REACH.items():
        settings = json.dumps({"bridge_mappings": {name: f"br-{name}" for name in networks}})
        lab.sql("INSERT INTO neutron.agents (id, agent_type, `binary`, topic, host, configurations, created_at, "
                "started_at, heartbeat_timestamp) VALUES (UUID(), 'Open vSwitch agent', 'neutron-openvswitch-agent', "
                f"'N/A', '{host}', '{settings}', UTC_TIMESTAMP(), UTC_TIMESTAMP(), UTC_TIMESTAMP())")
