"""An ACP agent with no model. It says what it finds in its home and reports a cost.

With `--script FILE` it runs that shell script, says its output, and submits if it made a.txt.
"""

import json
import subprocess
import sys
from pathlib import Path

signed_in = "--needs-sign-in" not in sys.argv


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **fields):
    send(
        method="session/update",
        params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}},
    )


def call_tool(server, name, **arguments):
    mcp = subprocess.Popen([server["command"], *server["args"]], stdin=-1, stdout=-1, text=True)
    client = {"name": "small", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    call = {"name": name, "arguments": arguments}
    for method, params in {"initialize": hello, "tools/call": call}.items():
        message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        print(json.dumps(message), file=mcp.stdin, flush=True)
        mcp.stdout.readline()
    return mcp


for request in map(json.loads, sys.stdin):
    result = {}
    match request["method"]:
        case "initialize":
            result = {"protocolVersion": 1}
        case "authenticate":
            signed_in = request["params"]["methodId"] == "oauth-personal"
        case "session/new" if not signed_in:
            send(id=request["id"], error={"code": -32000, "message": "Authentication required"})
            continue
        case "session/new":
            result, (server,) = {"sessionId": "s"}, request["params"]["mcpServers"]
        case "session/prompt" if "--ignore-cancel" in sys.argv:
            call_tool(server, "GiveUp", reason="Too hard.").wait()
        case "session/prompt" if "--script" in sys.argv:
            output = subprocess.getoutput(f"sh {sys.argv[-1]} </dev/null")
            update("agent_message_chunk", content={"type": "text", "text": output})
            if Path("a.txt").exists():
                call_tool(server, "Submit", summary="Do the task")
            result = {"stopReason": "end_turn"}
        case "session/cancel":
            continue
        case "session/prompt":
            found = sorted(path.name for path in Path.home().glob(".*/*.json"))
            update("agent_message_chunk", content={"type": "text", "text": f"I see {found}."})
            for amount in (0.25, 0.75):
                update("usage_update", used=1, size=9, cost={"amount": amount, "currency": "USD"})
            result = {"stopReason": "end_turn"}
    send(id=request["id"], result=result)
