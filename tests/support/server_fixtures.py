"""Small servers on loopback, for tests of the proxy, and names that lead to them."""

import base64
import ipaddress
import select
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest
import trustme

from gitteam.sandbox.network import outbound


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", str(len(body)))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def handle_request(self):
        """Serve `files`. A text there is a redirect. It also acts as a company's proxy."""
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.seen.append(Seen(self.command, self.path, headers, body))
        if server.proxy_login and headers.get("proxy-authorization") != server.proxy_login:
            return self.answer(407)
        if self.command == "CONNECT":
            return self.tunnel()
        if server.login and headers.get("authorization") != server.login:
            return self.answer(401, headers=[("WWW-Authenticate", "Basic")])
        path = unquote(urlsplit(self.path).path)
        found = server.files.get(path)
        if isinstance(found, str):
            return self.answer(302, headers=[("Location", found)])
        kind = "text/html" if path.endswith("/") else "application/octet-stream"
        self.answer(404 if found is None else 200, found or b"", [("Content-Type", kind)])
        self.close_connection |= server.drops_connections
        return None

    def tunnel(self):
        """Every name leads to loopback, and only to the test's own servers."""
        port = int(self.path.rpartition(":")[2])
        if port not in [each.port for each in self.server.neighbours]:
            self.answer(502)
            return
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.answer(200)
            copy_both_ways(self.connection, far)
        self.close_connection = True

    do_GET = do_HEAD = do_PUT = do_POST = do_CONNECT = handle_request

    def log_message(self, *_):
        pass


def copy_both_ways(near, far):
    with suppress(OSError):
        while True:
            ready = select.select([near, far], [], [])[0][0]
            if not (data := ready.recv(1 << 16)):
                return
            (far if ready is near else near).sendall(data)


class Server(ThreadingHTTPServer):
    login = proxy_login = None
    drops_connections = False
    request_queue_size = 128

    def __init__(self, files, name, authority):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.seen, self.port = files, [], self.server_address[1]
        self.host = f"{name}:{self.port}"
        self.url = f"{'https' if authority else 'http'}://{self.host}"
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(name).configure_cert(context)
            self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)

    def handle_error(self, *_):
        pass


@pytest.fixture
def authority(tmp_path_factory):
    """A company's certificate authority. Its `file` is what a user's settings name."""
    made = trustme.CA()
    made.file = tmp_path_factory.mktemp("authority") / "ca.pem"
    made.cert_pem.write_to_path(made.file)
    return made


@pytest.fixture
def lookups(monkeypatch):
    """Keep lookups on this machine: `*.test` is on loopback, and nothing else has an address."""
    asked = []

    async def look_up(name):
        asked.append(name)
        if name.endswith(".test"):
            return [ipaddress.ip_address("127.0.0.1")]
        raise socket.gaierror("no such name")

    monkeypatch.setattr(outbound, "look_up", look_up)
    return asked


@pytest.fixture
def serve(authority, lookups):
    """`serve(files, name, tls)` starts a server, which stops after the test."""
    servers = []

    def start(files=None, name="127.0.0.1", tls=False):
        server = Server({"/": b"hello"} if files is None else files, name, tls and authority)
        server.neighbours = servers
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.socket.close()
