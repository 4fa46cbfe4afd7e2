"""The real Claude Code refreshes an expired sign-in, at a stand-in for its vendor's server."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gitteam.demo.script import ship
from tests.support.team import add_task, coder_of, make_team, reviewer_of, submit, write

pytestmark = pytest.mark.usefixtures("real_agents")

VENDOR = "platform.claude.com"


class VendorBehindProxy(BaseHTTPRequestHandler):
    """Acts as a company's proxy, and answers inside the tunnel. A refresh token works once."""

    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        if self.path != f"{VENDOR}:443":
            self.answer(502, {})
            return
        self.send_response(200)
        self.end_headers()
        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        self.setup()

    def do_POST(self):
        used = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["refresh_token"]
        self.server.refreshes.append(used)
        if self.server.refreshes != ["refresh-old"]:
            self.answer(400, {"error": "invalid_grant"})
            return
        tokens = {"access_token": "access-new", "refresh_token": "refresh-new"}
        self.answer(200, {**tokens, "expires_in": 36_000, "scope": "user:inference"})

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def vendor(authority, lookups, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), VendorBehindProxy) as server:
        server.refreshes, server.tls = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(VENDOR).configure_cert(server.tls)
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(authority.file))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


async def test_two_teammates_refresh_once_and_the_user_stays_signed_in(
    project, model, home, vendor, monkeypatch
):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    tokens = {"accessToken": "access-old", "refreshToken": "refresh-old"}
    users_file = home / ".claude/.credentials.json"
    users_file.parent.mkdir()
    expired = {**tokens, "expiresAt": 1, "scopes": ["user:inference"]}
    users_file.write_text(json.dumps({"claudeAiOauth": expired}))
    team = make_team(project, agent="claude-code", teammates=2)
    for name in "ab":
        add_task(team, name)
        model.on(coder_of(name), write(f"{name}.txt") + submit())
        model.on(reviewer_of(name), ship())

    result = await team.run()

    assert result.exit_code == 0, result
    assert vendor.refreshes == ["refresh-old"]
    assert {request.headers["authorization"] for request in model.requests} == {"Bearer access-new"}
    saved = json.loads(users_file.read_text())["claudeAiOauth"]
    assert (saved["accessToken"], saved["refreshToken"]) == ("access-new", "refresh-new")
