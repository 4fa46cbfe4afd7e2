"""The model server of the tests and benchmarks. It refuses what the real Messages API refuses."""

import traceback
from dataclasses import replace
from urllib.parse import urlsplit

from gitteam.demo.server import Response, ScriptServer
from gitteam.text import one_line
from tests.support.api_rules import violation
from tests.support.model_request import RecordedRequest
from tests.support.model_stream import events
from tests.support.prompt_cache import PromptCache
from tests.support.script import CustomReply, Rules, http_error


class ScriptedModel(ScriptServer):
    """`requests` lists the requests that were valid, and `failures` says why any was refused."""

    def __init__(self):
        super().__init__()
        self.requests = []
        self.failures = []
        self.cache = PromptCache()
        self._rules = Rules()
        self.on = self._rules.add

    def respond(self, path, headers, body):
        request = RecordedRequest(body, headers)
        reply = CustomReply.of(self._reply_to(path, request))
        if reply.status == 200:
            response = Response.stream(events(request, reply, self.cache.usage(request)))
        else:
            response = Response.error(reply.status, reply.error)
        return replace(response, headers={**response.headers, **reply.headers})

    def _reply_to(self, path, request):
        if not urlsplit(path).path.endswith("/v1/messages"):
            return self._refuse(f"Nothing is served at {path}.", 404, "not_found_error")
        if not (request.headers.get("x-api-key") or request.headers.get("authorization")):
            return self._refuse("x-api-key header is required", 401, "authentication_error")
        if problem := violation(request):
            return self._refuse(problem)
        self.requests.append(request)
        try:
            reply = self._rules.answer(request)
        except Exception:
            return self._refuse(f"The script raised an error.\n{traceback.format_exc()}")
        if reply is None:
            return self._refuse(f"The script ran out {_describe(request)}")
        if not self.wait_until_due(reply):
            return self._refuse(f"A reply's condition never came true {_describe(request)}")
        return reply

    def _refuse(self, why, status=400, kind="invalid_request_error"):
        self.failures.append(why)
        return http_error(status, kind, why)


def _describe(request):
    return (
        f"at turn {request.turn} of a conversation with the tools {', '.join(request.tools)}.\n"
        f"First message: {one_line(request.first_message, 300)}\n"
        f"Last message: {one_line(request.last_message, 1000)}"
    )
