"""The HTTP services that Debian would run under a web server, and the stand-in for Neutron."""

from __future__ import annotations

import http.server
import json
import sys
from typing import Any

from processes import Lab


def load_application(name: str) -> Any:
    if name == "placement":
        from placement.wsgi import init_application
        return init_application()
    if name == "glance":
        from glance.common.wsgi_app import init_app
        return init_app()
    if name == "api":
        from nova.wsgi.osapi_compute import application
        return application
    from keystone.server.wsgi import initialize_public_application
    return initialize_public_application()


def serve_wsgi(lab: Lab, name: str) -> None:
    from gunicorn.app.base import BaseApplication

    class Server(BaseApplication):
        def load_config(self) -> None:
            self.cfg.set("bind", f"127.0.0.1:{lab.port(name)}")
            self.cfg.set("threads", 4)
            self.cfg.set("keepalive", 120)
            self.cfg.set("timeout", 300)

        def load(self) -> Any:
            return load_application(name)
    sys.argv = [name]
    Server().run()


def serve_neutron(lab: Lab) -> None:
    """Nova asks for a server's ports even when it has none."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            kind = self.path.partition("?")[0].strip("/").rpartition("/")[2].removesuffix(".json")
            link = {"rel": "self", "href": lab.url("neutron") + "/v2.0/"}
            versions = {"versions": [{"id": "v2.0", "status": "CURRENT", "links": [link]}]}
            body = json.dumps({kind.replace("-", "_"): []} if kind else versions).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
    http.server.ThreadingHTTPServer(("127.0.0.1", lab.port("neutron")), Handler).serve_forever()
