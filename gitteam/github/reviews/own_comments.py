"""Finds gitteam's own comments on a pull request, and the hidden record at the start of each.

Only the start of a comment is read, since text that is quoted further down could forge a record.
"""

import base64
import json
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gitteam.errors import GitteamError
from gitteam.github.client import GitHub, GitHubError
from gitteam.review.base import Finding, Review
from gitteam.review.ids import with_ids
from gitteam.review.output.text import from_json, to_json
from gitteam.review.panel import match_findings

_RECORD = re.compile(r"<!-- gitteam:(\w+) ([\w+/=]+) -->\n")
_WORKFLOW_ACCOUNT = "github-actions[bot]"
_MAX_RECORD_BYTES = 10_000_000


@dataclass(frozen=True)
class OwnComment:
    id: int
    kind: str
    record: Any
    text: str


@dataclass(frozen=True)
class Thread:
    """A line comment of gitteam's, and the finding that it reports."""

    id: int
    text: str
    finding: Finding
    is_dismissed: bool


@dataclass(frozen=True)
class Account:
    """The account that the token belongs to."""

    github: GitHub

    def own(self, comments: Sequence[Any]) -> list[OwnComment]:
        found = []
        for comment in comments:
            start = _RECORD.match(comment["body"] or "")
            if start and (comment["user"] or {}).get("login") == self._login:
                record, text = _unpacked(start[2]), comment["body"][start.end() :]
                found.append(OwnComment(comment["id"], start[1], record, text))
        return found

    def threads(self, line_comments: Sequence[Any]) -> list[Thread]:
        threads = []
        for each in self.own([c for c in line_comments if not c.get("in_reply_to_id")]):
            # People with write access can edit any comment.
            with suppress(GitteamError, LookupError, TypeError, ValueError):
                [finding] = with_ids(from_json(each.record).findings)
                threads.append(Thread(each.id, each.text, finding, each.kind == "dismissed"))
        return threads

    @cached_property
    def _login(self) -> str:
        with suppress(GitHubError):
            return str(self.github.get("/user")["login"])
        # Only GraphQL tells the token of an app or a workflow who it is.
        with suppress(GitHubError, KeyError):
            login = self.github.graphql("query { viewer { login } }")["viewer"]["login"]
            return f"{login.removesuffix('[bot]')}[bot]"
        return _WORKFLOW_ACCOUNT


def hidden_record(kind: str, record: Any) -> str:
    packed = base64.b64encode(zlib.compress(json.dumps(record).encode())).decode()
    return f"<!-- gitteam:{kind} {packed} -->\n"


def finding_record(kind: str, finding: Finding) -> str:
    review = Review(verdict=None, summary="", findings=(identifying_part(finding),))
    return hidden_record(kind, to_json(review))


def identifying_part(finding: Finding) -> Finding:
    """Keep only what is needed to know the finding again, since room in a comment is short."""
    quote, problem = finding.quote[:2000], finding.problem[:2000]
    return replace(finding, quote=quote, problem=problem, fix="", suggestion=None)


def findings_of(threads: Sequence[Thread], findings: Sequence[Finding]) -> dict[int, Finding]:
    """Map each thread's id to its finding. The ids differ if the memory was lost in between."""
    by_id = {finding.id: finding for finding in findings}
    posted = {thread.finding.id for thread in threads}
    similar = match_findings(
        [each.finding for each in threads if each.finding.id not in by_id],
        [finding for finding in findings if finding.id not in posted],
    )
    pairs = ((t.id, by_id.get(t.finding.id) or similar.get(t.finding)) for t in threads)
    return {thread: finding for thread, finding in pairs if finding}


def _unpacked(packed: str) -> Any:
    with suppress(ValueError, zlib.error, RecursionError):
        data = zlib.decompressobj().decompress(base64.b64decode(packed), _MAX_RECORD_BYTES)
        return json.loads(data)
    return None
