"""Keeps the memory of a pull request's reviews in its summary comment, and reads the replies."""

import hmac
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

from gitteam.github.access import has_write_access
from gitteam.github.client import GitHub
from gitteam.github.reviews.own_comments import (
    Account,
    OwnComment,
    findings_of,
    hidden_record,
    identifying_part,
)
from gitteam.review.memory.record import VERSION, FindingAnswer, ReviewMemory, Tracked, memory_from

LONGEST_RECORD = 40_000
_KEY_VARIABLES = (
    *("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("OPENAI_API_KEY", "GEMINI_API_KEY"),
)
_COMMAND = re.compile(r"\s*/gitteam\s+(dismiss|answer)\b(.*)", re.DOTALL)
_ID = re.compile(r"\b[0-9a-f]{10}\b")


@dataclass(frozen=True)
class _Reply:
    author: str
    finding: Tracked
    text: str
    dismisses: bool


class PullMemory:
    def __init__(self, github: GitHub, number: int) -> None:
        self._github, self._number = github, number
        self.account = Account(github)
        self._saved: ReviewMemory | None = None

    def load(self) -> ReviewMemory:
        return self._loaded

    def save(self, memory: ReviewMemory) -> None:
        """Hold the memory until the summary comment is written."""
        self._saved = memory

    @cached_property
    def summary(self) -> OwnComment | None:
        own = [each for each in self.account.own(self._comments) if each.kind == "summary"]
        return next(filter(self._memory_in, own), own[0] if own else None)

    def record(self) -> str:
        """Encode the memory. If it is too long, forget the whole review, never just a finding."""
        memory = self._saved or self._loaded
        dismissed = [replace(e, finding=identifying_part(e.finding)) for e in memory.dismissed]
        memory = ReviewMemory(last=memory.last, dismissed=tuple(dismissed))
        while True:
            text = json.dumps({"version": VERSION, **asdict(memory)})
            record = hidden_record("summary", {"memory": text, "signature": self._signature(text)})
            if len(record) <= LONGEST_RECORD:
                return record
            memory = ReviewMemory(dismissed=memory.dismissed[0 if memory.last else 1 :])

    def _signature(self, text: str) -> str:
        """Sign with the model's key, since every workflow comments under the same account."""
        key = next(filter(None, map(os.environ.get, _KEY_VARIABLES)), "")
        signed = json.dumps([self._github.repository, self._number, text])
        return hmac.new(key.encode(), signed.encode(), "sha256").hexdigest()

    def _memory_in(self, comment: OwnComment) -> ReviewMemory | None:
        with suppress(LookupError, TypeError, ValueError):
            text = comment.record["memory"]
            if hmac.compare_digest(comment.record["signature"], self._signature(text)):
                data = json.loads(text)
                return memory_from(data) if data["version"] == VERSION else None
        return None

    @cached_property
    def _comments(self) -> list[Any]:
        return list(self._github.items(f"issues/{self._number}/comments"))

    @cached_property
    def _loaded(self) -> ReviewMemory:
        memory = (self._memory_in(self.summary) if self.summary else None) or ReviewMemory()
        can_write = cache(partial(has_write_access, self._github))
        # Only the last answers are kept, and strangers must not crowd out a writer's.
        for reply in sorted(self._replies(memory), key=lambda reply: can_write(reply.author)):
            if reply.dismisses and can_write(reply.author):
                memory = memory.with_dismissed(reply.finding)
            elif reply.text:
                answer = FindingAnswer(
                    finding_id=reply.finding.finding.id,
                    text=reply.text,
                    author=reply.author,
                    can_write=can_write(reply.author),
                )
                memory = memory.with_answer(answer)
        return memory

    def _replies(self, memory: ReviewMemory) -> Iterator[_Reply]:
        tracked = (*memory.dismissed, *(memory.last.findings if memory.last else ()))
        known = {each.finding.id: each for each in tracked}
        line_comments = list(self._github.items(f"pulls/{self._number}/comments"))
        threads = self.account.threads(line_comments)
        current = findings_of(threads, [each.finding for each in tracked])
        in_thread = {
            each.id: known[current[each.id].id] if each.id in current else Tracked(each.finding)
            for each in threads
        }
        for comment in filter(_is_from_a_person, line_comments):
            if finding := in_thread.get(comment.get("in_reply_to_id")):
                verb, text = _command(comment["body"])
                yield _Reply(comment["user"]["login"], finding, text, verb == "dismiss")
        for comment in filter(_is_from_a_person, self._comments):
            verb, text = _command(comment["body"])
            name, *rest = text.split(maxsplit=1) or [""]
            if verb and (found := _ID.search(name)) and found[0] in known:
                author = comment["user"]["login"]
                yield _Reply(author, known[found[0]], "".join(rest), verb == "dismiss")


def _command(body: str) -> tuple[str, str]:
    """Split a comment into its command, if it starts with one, and the rest."""
    found = _COMMAND.match(body)
    return (found[1], found[2].strip()) if found else ("", body.strip())


def _is_from_a_person(comment: Any) -> bool:
    """What gitteam posts has a model's words in it, and may be under a writer's account."""
    is_marked = re.search(r"^<!-- gitteam:", comment["body"] or "", re.MULTILINE)
    return bool(comment["user"] and comment["body"]) and not is_marked
