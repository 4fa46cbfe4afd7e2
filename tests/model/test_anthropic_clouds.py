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
from gitteam.events import ModelCalled, Notice
from gitteam.model.providers.anthropic import connection
from tests.support.agent_bench import role
from tests.support.model_request import RecordedRequest
from tests.support.model_stream import events
from tests.support.project import need
from tests.support.script import stream_error

WEB_ROLE = role(tools=("WebSearch", "WebFetch"))


def aws_frame(event):
    if event["type"] == "error":
        names = {":message-type": "exception", ":exception-type": event["error"]["type"]}
        body = {"message": event["error"]["message"]}
    else:
        names = {":message-type": "event", ":event-type": "chunk"}
        body = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    headers, payload = b"", json.dumps(body).encode()
    for name, value in names.items():
        headers += bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value))
        headers += value.encode()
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
            server.bodies.append(body)
            if "fallbacks" in body or "anthropic_beta" in body or "anthropic-beta" in self.headers:
                self.send_error(403, "This cloud has no such beta.")
                return
            request = RecordedRequest({"model": "claude-sonnet-5-6", **body})
            reply = server.replies.pop(0) if server.replies else say("Done.")
            stream = events(request, reply, {"input_tokens": 1000})
            self.send_response(200)
            self.end_headers()
            encode = aws_frame if self.path.startswith("/model/") else server_sent
            self.wfile.write(b"".join(map(encode, stream)))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.bodies, server.replies = [], []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def bedrock(bench, cloud, monkeypatch):
    need(find_spec("botocore"), "gitteam[bedrock]")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    bench.restart(provider="bedrock", base_url=cloud.url, network=True)


def web_tools(cloud):
    return [tool["name"] for tool in cloud.bodies[-1].get("tools", []) if "type" in tool]


@pytest.mark.parametrize(
    ("resource", "billed_as"),
    [
        ("inference-profile/us.anthropic.claude-sonnet-5-6", "us.anthropic.claude-sonnet-5-6"),
        ("application-inference-profile/a1b2c3", "claude-sonnet-5-6"),
    ],
)
async def test_an_arn_has_a_price_and_claudes_output_limit(
    bench, cloud, bedrock, resource, billed_as
):
    outcome = await bench.run(role=role(model=f"arn:aws:bedrock:us-east-1:123456789012:{resource}"))
    assert outcome.cost_usd == bench.budget.spent_usd > 0
    assert bench.events(ModelCalled)[0].model.endswith(billed_as)
    assert cloud.bodies[0]["max_tokens"] == 64_000


async def test_bedrocks_errors_inside_a_stream_are_retried(bench, cloud, bedrock, monkeypatch):
    monkeypatch.setattr("gitteam.model.client.FIRST_DELAY_SECONDS", 0.001)
    monkeypatch.setattr("gitteam.model.pacing.SLOW_SPACING_SECONDS", 0)
    codes = ("throttling", "serviceUnavailable", "internalServer", "modelStreamError", "validation")
    cloud.replies += [stream_error(f"{code}Exception") for code in codes]
    assert "validationException" in (await bench.run()).text
    assert len(cloud.bodies) == len(codes)


async def test_bedrock(bench, cloud, bedrock):
    await bench.run(conversation="web", role=WEB_ROLE)
    assert web_tools(cloud) == []
    assert "does not offer" in bench.events(Notice)[0].text
    outcome = await bench.run()
    assert outcome.text == "Done." and outcome.cost_usd > 0
    path = "/model/global.anthropic.claude-sonnet-5-6/invoke-with-response-stream"
    assert cloud.seen == (path, "Bearer dummy")


async def test_vertex(bench, cloud, monkeypatch):
    need(find_spec("google") and find_spec("google.auth"), "gitteam[vertex]")
    bench.restart(provider="vertex", base_url=cloud.url, network=True)
    with pytest.raises(GitteamError, match="CLOUD_ML_REGION"):
        bench.agents.check_credentials([role()])
    monkeypatch.setenv("CLOUD_ML_REGION", "global")
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "p")
    # With a token in hand, Google's library looks for no credentials.
    bench.agents._client.connect("vertex").sdk.access_token = "dummy"
    outcome = await bench.run(role=WEB_ROLE)
    assert web_tools(cloud) == ["web_search"]
    assert outcome.text == "Done." and outcome.cost_usd > 0
    assert cloud.seen[0].endswith("/anthropic/models/claude-sonnet-5-6:streamRawPredict")


async def test_a_provider_whose_packages_are_missing_names_the_extra(bench, monkeypatch):
    monkeypatch.setattr(connection, "find_spec", lambda _: None)
    bench.restart(provider="bedrock")
    with pytest.raises(GitteamError, match=r"anthropic\[bedrock\]"):
        bench.agents.check_credentials([role()])
