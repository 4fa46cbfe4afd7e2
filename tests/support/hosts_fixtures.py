"""Stands in for the internet: a server on loopback, which gitteam takes for a company's proxy."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class _Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, body))
        content_type, page = self.server.pages.get(self.path, ("text/plain", b"ok\n"))
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def web_server():
    """It answers every request, and lists each one's path and body in `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Recorder) as server:
        server.requests, server.pages = [], {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def internet(web_server, monkeypatch):
    """Requests for public names reach `web_server`, with the whole URL as their path."""

    async def no_such_name(name):
        raise OSError(f"{name} is known only to the proxy")

    monkeypatch.setattr("gitteam.sandbox.network.outbound.look_up", no_such_name)
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{web_server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return web_server


def get(host):
    return f"curl -fsS http://{host}/"


def hosts_reached(server):
    return {path.split("/")[2].removesuffix(":80") for path, _ in server.requests}
