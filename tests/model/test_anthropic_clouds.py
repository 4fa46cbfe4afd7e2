"""Bedrock and Vertex, each behind a loopback server that speaks its dialect."""

import base64
import json
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec

import pytest

from gitteam.demo.script import say
from gitteam.errors import GitteamError
from gitteam.model.providers.anthropic import connection
from tests.support.agent_bench import role
from tests.support.model_request import RecordedRequest
from tests.support.model_stream import events
from tests.support.project import need


def aws_frame(event):
    headers = b""
    for name, value in {b":message-type": b"event", b":event-type": b"chunk"}.items():
        headers += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def server_sent(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


@pytest.fixture
def cloud():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.seen = self.path, self.headers["authorization"]
            request = RecordedRequest({"model": "m", **body})
            stream = events(request, say("Done."), {"input_tokens": 1000})
            self.send_response(200)
            self.end_headers()
            encode = aws_frame if self.path.startswith("/model/") else server_sent
            self.wfile.write(b"".join(map(encode, stream)))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


async def test_bedrock(bench, cloud, monkeypatch):
    need(find_spec("botocore"), "gitteam[bedrock]")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    bench.restart(provider="bedrock", base_url=cloud.url)
    outcome = await bench.run()
    assert outcome.text == "Done." and outcome.cost_usd > 0
    path = "/model/global.anthropic.claude-sonnet-5-6/invoke-with-response-stream"
    assert cloud.seen == (path, "Bearer dummy")


async def test_vertex(bench, cloud, monkeypatch):
    need(find_spec("google") and find_spec("google.auth"), "gitteam[vertex]")
    bench.restart(provider="vertex", base_url=cloud.url)
    with pytest.raises(GitteamError, match="CLOUD_ML_REGION"):
        bench.agents.check_credentials([role()])
    monkeypatch.setenv("CLOUD_ML_REGION", "global")
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "p")
    # With a token in hand, Google's library looks for no credentials.
    bench.agents._client.connect("vertex").sdk.access_token = "dummy"
    outcome = await bench.run()
    assert outcome.text == "Done." and outcome.cost_usd > 0
    assert cloud.seen[0].endswith("/anthropic/models/claude-sonnet-5-6:streamRawPredict")


async def test_a_provider_whose_packages_are_missing_names_the_extra(bench, monkeypatch):
    monkeypatch.setattr(connection, "find_spec", lambda _: None)
    bench.restart(provider="bedrock")
    with pytest.raises(GitteamError, match=r"anthropic\[bedrock\]"):
        bench.agents.check_credentials([role()])
