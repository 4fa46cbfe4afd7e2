"""A loopback server that answers Messages API requests from a script."""

import json
import socket
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from gitteam.demo.request import Block, ReceivedRequest
from gitteam.demo.script import Script, ScriptedReply
from gitteam.demo.stream import events

_LONGEST_WAIT_SECONDS = 200
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: str

    @classmethod
    def stream(cls, stream: Iterable[Block]) -> Self:
        body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream)
        return cls(200, {"content-type": "text/event-stream"}, body)

    @classmethod
    def error(cls, status: int, error: Block) -> Self:
        body = json.dumps({"type": "error", "error": error})
        return cls(status, {"content-type": "application/json"}, body)


# Not an HTTPServer, which looks up the host's name: that takes seconds with no network.
class ScriptServer(ThreadingTCPServer):
    """Serves `script` inside a `with` block. Override `respond` to answer in another way."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, seconds_per_reply: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.script: Script = []
        self._seconds_per_reply = seconds_per_reply
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self.shutdown()
        self.server_close()

    def respond(self, path: str, headers: Mapping[str, str], body: dict[str, Any]) -> Response:
        request = ReceivedRequest(body)
        matching = (replies for matches, replies in self.script if matches(request))
        reply = next((reply for replies in matching for reply in replies), None)
        if reply and self.wait_until_due(reply.after(self._seconds_per_reply)):
            return Response.stream(events(request, reply))
        message = "The demo's script has no reply to this request."
        return Response.error(400, {"type": "invalid_request_error", "message": message})

    def wait_until_due(self, reply: ScriptedReply) -> bool:
        """Wait for the reply's condition and delay. Return False if the condition times out."""
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while reply.condition and not reply.condition() and not self._closed.wait(_POLL_SECONDS):
            if time.monotonic() > deadline:
                return False
        self._closed.wait(reply.delay)
        return True


class _Handler(BaseHTTPRequestHandler):
    server: ScriptServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        data = self.rfile.read(length)
        if len(data) < length:
            return  # The client was killed while it sent the request.
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.respond(self.path, headers, json.loads(data))
        self.send_response(response.status)
        for name, value in {"content-length": str(len(response.body)), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body.encode("ascii"))

    def log_message(self, format: str, *args: object) -> None:
        pass
