"""The HTTP services that Debian would run under a web server."""

from __future__ import annotations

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
