"""A loopback Messages server that plays a script, and is as strict as the real one."""

import json
import socket
import threading
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

from gitteam.demo.api_rules import violation
from gitteam.demo.request import Block, Request
from gitteam.demo.script import Script, ScriptedReply, http_error
from gitteam.demo.stream import PromptCache, events
from gitteam.text import one_line

_LONGEST_HOLD_SECONDS = 200
_POLL_SECONDS = 0.02


class ScriptedModel(Script):
    """Serves inside a `with` block. `failures` lists each request that it had to refuse."""

    def __init__(self) -> None:
        super().__init__()
        self.requests: list[Request] = []
        self.failures: list[str] = []
        self.cache = PromptCache()
        self._closed = threading.Event()
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        serve = self._server.serve_forever
        threading.Thread(target=serve, args=(_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, path: str, request: Request) -> ScriptedReply:
        if not urlsplit(path).path.endswith("/v1/messages"):
            return self._refuse(f"Nothing is served at {path}.", 404, "not_found_error")
        if not (request.headers.get("x-api-key") or request.headers.get("authorization")):
            return self._refuse("x-api-key header is required", 401, "authentication_error")
        if problem := violation(request):
            return self._refuse(problem)
        self.requests.append(request)
        try:
            reply = self.answer(request)
        except Exception:
            return self._refuse(f"The script raised an error.\n{traceback.format_exc()}")
        if reply is None:
            return self._refuse(f"The script ran out {_describe(request)}")
        if not self._hold(reply):
            return self._refuse(f"A reply's condition never came true {_describe(request)}")
        return reply

    def _hold(self, reply: ScriptedReply) -> bool:
        """Wait until the reply is due. False when its condition never comes true."""
        deadline = time.monotonic() + _LONGEST_HOLD_SECONDS
        while reply.condition and not reply.condition() and not self._closed.wait(_POLL_SECONDS):
            if time.monotonic() > deadline:
                return False
        self._closed.wait(reply.delay)
        return True

    def _refuse(
        self, why: str, status: int = 400, kind: str = "invalid_request_error"
    ) -> ScriptedReply:
        self.failures.append(why)
        return http_error(status, kind, why)


def _describe(request: Request) -> str:
    return (
        f"at turn {request.turn} of a conversation with the tools {', '.join(request.tools)}.\n"
        f"First message: {one_line(request.first_message, 300)}\n"
        f"Last message: {one_line(request.last_message, 1000)}"
    )


class _Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model

    def server_bind(self) -> None:
        # The base class would look up the host's name, which takes seconds with no network.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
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
        request = Request(json.loads(data), headers)
        reply = self.server.model.reply_to(self.path, request)
        if reply.status == 200:
            stream = events(request, reply, self.server.model.cache.usage(request))
            self._send(reply, "text/event-stream", _server_sent(stream))
        else:
            error = json.dumps({"type": "error", "error": reply.error})
            self._send(reply, "application/json", error)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _send(self, reply: ScriptedReply, content_type: str, body: str) -> None:
        self.send_response(reply.status)
        sizes = {"content-type": content_type, "content-length": str(len(body))}
        for name, value in {**sizes, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode("ascii"))


def _server_sent(stream: Iterable[Block]) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream)
