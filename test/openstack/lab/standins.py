"""Stand-ins for Neutron and Glance, which answer just what Nova asks while its hosts are made up."""

from __future__ import annotations

import http.server
import json
import urllib.parse
import uuid

from processes import Lab

# Glance's own fields of an image. Nova takes any other for a property.
IMAGE_FIELDS = {"id": "", "name": "", "status": "active", "visibility": "public", "size": 1024, "min_disk": 0,
                "min_ram": 0, "disk_format": "raw", "container_format": "bare", "owner": "lab", "checksum": "",
                "created_at": "2025-01-01T00:00:00Z", "updated_at": "2025-01-01T00:00:00Z", "tags": []}


def neutron(path: list[str]) -> object:
    """Nova asks for a server's ports even when it has none. Every list is empty."""
    return {path[-1].removesuffix(".json").replace("-", "_"): []}


def glance(lab: Lab, method: str, path: list[str], query: dict[str, str], body: bytes) -> object:
    """Keeps each image's fields in a file, and forgets its data. It returns None for what is not there."""
    folder = lab.state / "images"
    match method, *path:
        case "GET", "schemas", "image":
            return {"name": "image", "properties": {field: {} for field in IMAGE_FIELDS}}
        case "GET", "images":
            images = [json.loads(file.read_text()) for file in folder.iterdir()]
            return {"images": [image for image in images if query.get("name") in (None, image["name"])]}
        case "POST", "images":
            image = IMAGE_FIELDS | json.loads(body) | {"id": str(uuid.uuid4())}
            (folder / image["id"]).write_text(json.dumps(image))
            return image
        case "GET", "images", name if (folder / name).is_file():
            return json.loads((folder / name).read_text())
        case "PUT", "images", name, "file" if (folder / name).is_file():
            return {}
        case "DELETE", "images", name if (folder / name).is_file():
            (folder / name).unlink()
            return {}
    return None


def serve_standin(lab: Lab, name: str) -> None:
    version = {"neutron": "v2.0", "glance": "v2"}[name]

    def answer(method: str, target: str, body: bytes) -> object:
        url = urllib.parse.urlsplit(target)
        path = url.path.strip("/").split("/")[1:]
        if not path:
            link = {"rel": "self", "href": f"{lab.url(name)}/{version}/"}
            return {"versions": [{"id": "v2.0", "status": "CURRENT", "links": [link]}]}
        if name == "neutron":
            return neutron(path)
        return glance(lab, method, path, dict(urllib.parse.parse_qsl(url.query)), body)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            found = answer(self.command, self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            body = json.dumps(found).encode()
            self.send_response(404 if found is None else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        do_POST = do_PUT = do_DELETE = do_GET
    http.server.ThreadingHTTPServer(("127.0.0.1", lab.port(name)), Handler).serve_forever()
