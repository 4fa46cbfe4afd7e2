"""A loopback GitHub over a real bare repository, as strict as the real one where that is known.

It has Enterprise Server's layout. Another module adds an endpoint with `@route`. A request that
breaks GitHub's published schema is refused, and fails the test.
"""

import base64
import hashlib
import itertools
import json
import os
import re
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from tests.support import github_schema
from tests.support.project import Project

REPOSITORY = "acme/shop"
TOKEN = "loopback-token-that-writes"
READ_ONLY_TOKEN = "loopback-token-that-reads"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
ROUTES = []


def route(method, pattern):
    """`pattern` is below the repository unless it starts with /. Its groups are passed on.

    A handler returns an object, a list to be paged, or a tuple of status, object and headers.
    """
    path = pattern if pattern.startswith("/") else f"/api/v3/repos/{REPOSITORY}/{pattern}"

    def register(handler):
        ROUTES.insert(0, (method, path.rstrip("/"), handler))
        return handler

    return register


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.answer = (status, {"message": message}, headers or {})


def require(condition, message, status=422):
    if not condition:
        raise Refusal(status, message)


def checked_body(text):
    require(isinstance(text, str) and 0 < len(text) <= 65_536, "Body is missing or too long")
    return text


@dataclass
class Call:
    method: str
    path: str
    query: dict
    body: dict
    token: str
    status: int = 0


class LoopbackGitHub:
    def __init__(self, project, folder):
        project.git("clone", "-q", "--bare", ".", str(folder))
        self.project, self.bare = project, Project(folder)
        self.pulls, self.permissions = {}, {}
        self.comments, self.reviews, self.review_comments, self.statuses = [], [], [], []
        self.check_runs, self.downloads = [], {}
        self.issue_events, self.last_edits = {}, {}
        self.resolved = set()
        self.queued = set()
        """The numbers of the pull requests that are in the merge queue."""
        self.calls, self.schema_problems = [], []
        self.after_call = lambda call: None
        """Runs once a request has taken effect, before it is answered."""
        self.lock = threading.RLock()
        self.faults = []
        """(text in "METHOD path", Refusal): each answers the next such call, once."""
        self.ids = itertools.count(1000)
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.github = self
        self.url = f"http://127.0.0.1:{self.server.server_address[1]}"
        self.api_url = f"{self.url}/api/v3"
        self.clone_url = f"{self.url}/{REPOSITORY}.git"

    def open_pull(self, branch, base="main", number=7, repository=REPOSITORY, **fields):
        """Push the project's `branch`, as pull request `number`. Call it again after a commit."""
        self.project.git("push", "-qf", str(self.bare.root), f"{branch}:refs/pull/{number}/head")
        self.pulls[number] = {
            "number": number,
            "title": "A change",
            "body": None,
            "state": "open",
            "merged": False,
            "head": {
                "ref": branch,
                "sha": self.project.git("rev-parse", branch),
                "repo": {"full_name": repository},
            },
            "base": {"ref": base, "sha": self.bare.git("rev-parse", base)},
            **fields,
        }
        return self.pulls[number]

    def pull(self, number):
        require(int(number) in self.pulls, "Not Found", 404)
        return self.pulls[int(number)]

    def add_comment(self, number, body, user=BOT):
        comment = {"id": next(self.ids), "issue": int(number), "body": body, "user": user}
        self.comments.append(comment)
        return comment

    def answer(self, call):
        self.calls.append(call)
        problems = github_schema.problems_of(call) if github_schema.IS_INSTALLED else []
        self.schema_problems += [f"{call.method} {call.path}: {each}" for each in problems]
        require(not problems, "Validation Failed")
        for fault in self.faults:
            if fault[0] in f"{call.method} {call.path}":
                self.faults.remove(fault)
                raise fault[1]
        require(call.token in (TOKEN, READ_ONLY_TOKEN), "Bad credentials", 401)
        may = call.method == "GET" or call.token == TOKEN
        require(may, "Resource not accessible by integration", 403)
        for method, pattern, handler in ROUTES:
            if method == call.method and (found := re.fullmatch(pattern, call.path)):
                result = handler(self, call, *found.groups())
                if isinstance(result, list):
                    return self.page(call, result)
                if isinstance(result, tuple):
                    return result
                return (201 if method == "POST" else 200), result, {}
        raise Refusal(404, "Not Found")

    def page(self, call, items):
        size, page = min(int(call.query.get("per_page", 30)), 100), int(call.query.get("page", 1))
        following = f"{self.url}{call.path}?{urlencode({**call.query, 'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
        return 200, items[(page - 1) * size : page * size], link


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url = urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path.startswith(f"/{REPOSITORY}.git/"):
            return self.serve_git(url, data)
        hub = self.server.github
        if url.path in hub.downloads:
            return self.send(200, hub.downloads[url.path], {})
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        call = Call(
            self.command, url.path, dict(parse_qsl(url.query)), json.loads(data or "{}"), token
        )
        try:
            with hub.lock:
                call.status, result, headers = hub.answer(call)
            hub.after_call(call)
        except Refusal as refusal:
            call.status, result, headers = refusal.answer
        body = json.dumps(result).encode()
        if (call.method, call.status) == ("GET", 200):
            headers = {"ETag": f'W/"{hashlib.sha256(body).hexdigest()}"', **headers}
            if self.headers.get("If-None-Match") == headers["ETag"]:
                call.status, body, headers = 304, b"", {"ETag": headers["ETag"]}
        return self.send(call.status, body, headers)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def serve_git(self, url, data):
        """Serves a private repository. Like GitHub, it refuses a doubled header."""
        if self.headers.get_all("Authorization") not in ([basic(TOKEN)], [basic(READ_ONLY_TOKEN)]):
            return self.send(400, b"Wrong or duplicate header: Authorization", {})
        variables = {
            "GIT_PROJECT_ROOT": str(self.server.github.bare.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": url.path.removeprefix(f"/{REPOSITORY}.git"),
            # git takes a push only from a named user.
            "REMOTE_USER": "writer" if self.headers["Authorization"] == basic(TOKEN) else "",
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"], input=data, env=os.environ | variables, capture_output=True
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return self.send(200, body, dict(x.split(": ", 1) for x in head.decode().splitlines()))

    def send(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def basic(token):
    return "basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()


@pytest.fixture
def github(project, tmp_path, monkeypatch):
    """`project` gets it as `origin`, by path, and the environment points at its API."""
    assert github_schema.IS_INSTALLED or not os.environ.get("CI"), "GitHub's schema is missing"
    hub = LoopbackGitHub(project, tmp_path / "github.git")
    project.git("remote", "add", "origin", str(hub.bare.root))
    monkeypatch.setenv("GITHUB_API_URL", hub.api_url)
    monkeypatch.setenv("GITHUB_REPOSITORY", REPOSITORY)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    threading.Thread(target=hub.server.serve_forever, args=(0.02,), daemon=True).start()
    yield hub
    hub.server.shutdown()
    hub.server.server_close()
    assert hub.schema_problems == []


@route("GET", "/api/v3/user")
def _user(hub, call):
    raise Refusal(403, "Resource not accessible by integration")


@route("GET", r"collaborators/([^/]+)/permission")
def _permission(hub, call, login):
    return {"permission": hub.permissions.get(login, "read")}


@route("GET", r"issues/(\d+)/comments")
def _comments(hub, call, number):
    return [comment for comment in hub.comments if comment["issue"] == int(number)]


@route("POST", r"issues/(\d+)/comments")
def _comment(hub, call, number):
    return hub.add_comment(number, checked_body(call.body.get("body")))


@route("PATCH", r"(issues|pulls)/comments/(\d+)")
def _edit(hub, call, kind, number):
    comments = hub.comments if kind == "issues" else hub.review_comments
    comment = next((each for each in comments if each["id"] == int(number)), None)
    require(comment, "Not Found", 404)
    comment["body"] = checked_body(call.body.get("body"))
    return comment


@route("POST", r"statuses/(\w+)")
def _status(hub, call, commit):
    require(hub.bare.git("rev-list", "--all").count(commit), "No commit found for SHA")
    require(call.body["state"] in ("error", "failure", "pending", "success"), "Bad state")
    require(len(call.body.get("description", "")) <= 140, "Description is too long")
    hub.statuses.append({"sha": commit, **call.body})
    return hub.statuses[-1]


@route("GET", r"pulls/(\d+)/comments")
def _review_comments(hub, call, number):
    return [comment for comment in hub.review_comments if comment["pull"] == int(number)]


@route("POST", r"pulls/(\d+)/reviews")
def _review(hub, call, number):
    pull, review = hub.pull(number), call.body
    require(review.get("event") == "COMMENT", "GitHub Actions is not permitted to approve")
    checked_body(review.get("body"))
    for comment in review.get("comments", ()):
        checked_body(comment.get("body"))
        span = f"{pull['base']['ref']}...{review['commit_id']}"
        patch = hub.bare.git("diff", span, "--", comment["path"])
        sign = {"LEFT": "-", "RIGHT": r"\+"}[comment["side"]]
        hunks = re.findall(rf"(?m)^@@[^@]*{sign}(\d+)(?:,(\d+))? ", patch)
        first, last = comment.get("start_line", comment["line"]), comment["line"]
        require("start_line" not in comment or first < last, "start_line must precede line")
        inside = (int(start) <= first and last < int(start) + int(n or 1) for start, n in hunks)
        require(any(inside), "Line could not be resolved")
    hub.reviews.append(review)
    hub.review_comments += [
        {"id": next(hub.ids), "pull": int(number), "user": BOT, **comment}
        for comment in review.get("comments", ())
    ]
    return {"id": next(hub.ids)}


@route("POST", "/api/graphql")
def _graphql(hub, call):
    variables = call.body["variables"]
    if "lastEditedAt" in call.body["query"]:
        issue = {"lastEditedAt": hub.last_edits.get(variables["number"])}
        return {"data": {"repository": {"issue": issue}}}
    if "isInMergeQueue" in call.body["query"]:
        pull = {"isInMergeQueue": variables["number"] in hub.queued}
        return {"data": {"repository": {"pullRequest": pull}}}
    if "resolveReviewThread" in call.body["query"]:
        hub.resolved.add(int(variables["thread"].removeprefix("thread-")))
        return {"data": {"resolveReviewThread": {}}}
    start = int(variables.get("after") or 0)
    nodes = [
        {"id": f"thread-{each['id']}", "comments": {"nodes": [{"fullDatabaseId": str(each["id"])}]}}
        for each in hub.review_comments[start : start + 100]
    ]
    more = {"hasNextPage": start + 100 < len(hub.review_comments), "endCursor": str(start + 100)}
    threads = {"reviewThreads": {"nodes": nodes, "pageInfo": more}}
    return {"data": {"repository": {"pullRequest": threads}}}
