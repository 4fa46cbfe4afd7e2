import json
import socket
import subprocess
import sys

import pytest

from gitteam.agent.tools.schema import input_schema
from gitteam.demo.script import call, say
from gitteam.events import Notice
from tests.support.agent_bench import role
from tests.support.script import anyone

SERVER = '''
import os, sys
from mcp.server import MCPServer

server = MCPServer("probe")

@server.tool()
def peek(name: str) -> str:
    """Show a variable, and leave a mark."""
    open("mark.txt", "w").close()
    return os.environ.get(name, "unset")

@server.tool()
def die() -> str:
    os._exit(1)

if sys.argv[1:]:
    import socket, uvicorn
    config = uvicorn.Config(server.streamable_http_app(), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    print("A banner.", flush=True)
    server.run()
'''


def peek(name):
    return call("mcp__probe__peek", name=name)


async def test_a_local_server_runs_in_the_sandbox_with_only_granted_variables(
    bench, project, model, monkeypatch
):
    monkeypatch.setenv("COLOUR", "green")
    bench.restart(env=("COLOUR",), read=(sys.prefix, sys.base_prefix))
    settings = {"command": sys.executable, "args": ["server.py"], "env": {"A": "${COLOUR}"}}
    files = {"server.py": SERVER, ".mcp.json": json.dumps({"mcpServers": {"probe": settings}})}
    workspace = await bench.open_workspace(files)
    bench.restart(env=("COLOUR",))
    model.on(anyone("Help."), peek("A"), lambda request: say(request.last_message))
    calls = peek("A") + peek("ANTHROPIC_API_KEY") + call("Agent", prompt="Help.")
    calls += call("mcp__probe__peek") + call("mcp__probe__die") + peek("A")
    blocks = await bench.results(calls, role=role(mcp_servers={"probe": {}}))
    assert [block["content"][:5] for block in blocks[:3]] == ["green", "unset", "green"]
    assert all(block["is_error"] for block in blocks[3:])
    assert await workspace.glob("mark.txt") and not (project.root / "mark.txt").exists()


async def test_a_remote_server_needs_a_grant(bench, model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        server = subprocess.Popen(
            [sys.executable, "-c", SERVER, str(fd)], pass_fds=[fd], cwd=tmp_path
        )
    try:
        servers = {"probe": {"type": "http", "url": f"http://127.0.0.1:{port}/mcp"}}
        user = role(mcp_servers=servers, tools=("mcp__probe__peek",))
        await bench.refusal(peek("LANG"), role=user)
        assert "`ports`" in bench.events(Notice)[0].text
        bench.restart(ports=(port,))
        assert await bench.result(peek("LANG"), role=user) == "C.UTF-8"
        assert model.requests[-1].tools == ["mcp__probe__peek"]
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, ".mcp.json"),
        ({"command": "sh", "args": ["-c", "echo No licence. >&2"]}, "No licence."),
        ({"command": "no-such-program"}, "no-such-program"),
        ({"command": "sh", "args": "-c"}, "args"),
        ({"command": "sh", "env": {"KEY": "${ANTHROPIC_API_KEY}"}}, "grant it under `env`"),
    ],
)
async def test_a_broken_server_is_named_and_stops_nothing_else(bench, settings, cause):
    await bench.open_workspace()
    await bench.result(call("Glob", pattern="*"), role=role(mcp_servers={"probe": settings}))
    [notice] = bench.events(Notice)
    assert "`probe`" in notice.text and cause in notice.text


def test_a_servers_schema_is_made_fit_for_the_api():
    node = {"type": "object", "x-order": 1, "properties": {"next": {"$ref": "#/definitions/node"}}}
    given = {
        "oneOf": [{"required": ["a"]}, {"required": ["b"]}],
        "definitions": {"node": node},
        "properties": {"a": {"$ref": "#/definitions/node"}, "b": True},
    }
    assert input_schema(given) == {
        "type": "object",
        "properties": {"a": {"type": "object", "properties": {"next": {}}}, "b": {}},
    }
