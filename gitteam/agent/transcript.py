"""A conversation, as an append-only file of JSON lines. All of its state is derived from them."""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from gitteam.storage import append_record, check_version, read_records

if TYPE_CHECKING:
    from gitteam.agent.base import Outcome, ToolResult

VERSION = 1

ContentBlock = dict[str, Any]
ModelMessage = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class PromptPrefix:
    """What precedes the messages. Thinking blocks are bound to it, so it never changes."""

    model: str
    system: str
    tools: list[dict[str, Any]]

    @cached_property
    def cache_key(self) -> int:
        return hash(json.dumps([self.model, self.system, self.tools]))


@dataclass
class Tally:
    """The turn so far."""

    cost_usd: float = 0
    tokens: int = 0
    tool_uses: int = 0


@dataclass
class Transcript:
    path: Path
    setup: PromptPrefix | None = None
    messages: list[ModelMessage] = field(default_factory=list)
    note_ids: set[str] = field(default_factory=set)
    unanswered: list[ContentBlock] = field(default_factory=list)
    """The last reply's tool calls that have no result yet."""
    closing_call: ContentBlock | None = None
    """The call that ended the turn, until something new is said."""
    last_reply: dict[str, Any] | None = None
    """Its record, until something new is said."""
    outcome: dict[str, Any] | None = None
    """How the last turn ended, until something new is said."""
    replies: int = 0
    reminders: int = 0
    context_tokens: int = 0
    tally: Tally = field(default_factory=Tally)

    @classmethod
    def load(cls, transcripts: Path, conversation: str) -> "Transcript":
        transcript = cls(_path(transcripts, conversation))
        records, whole = _read(transcript.path)
        if records:
            # A torn last line must not come back to life behind the next record.
            os.truncate(transcript.path, whole)
        for record in records:
            transcript._apply(record)
        return transcript

    @property
    def server_is_working(self) -> bool:
        """The API is in the middle of one of its own tools, and takes no text until it is done."""
        replies = [message for message in self.messages[-2:] if message["role"] == "assistant"]
        blocks = replies[-1]["content"] if replies else []
        started = {block["id"] for block in blocks if block["type"] == "server_tool_use"}
        return bool(started - {block.get("tool_use_id") for block in blocks})

    def start(self, setup: PromptPrefix, messages: list[ModelMessage], summary: str = "") -> None:
        """Begin a context: the first, or a new one in place of the last."""
        prefix = {"model": setup.model, "system": setup.system, "tools": setup.tools}
        self._add("start", setup=prefix, messages=messages, summary=summary)

    def add_note(self, text: str, note_id: str | None = None, *, reminder: bool = False) -> None:
        """gitteam's own remarks have no id."""
        self._add("note", id=note_id, text=sendable(text), reminder=reminder)

    def add_reply(
        self, content: list[ContentBlock], stop_reason: str, tokens: int = 0, cost_usd: float = 0
    ) -> None:
        self._add(
            "reply", content=content, stop_reason=stop_reason, tokens=tokens, cost_usd=cost_usd
        )

    def add_result(self, call_id: str, result: "ToolResult") -> None:
        self._add("result", id=call_id, **{**asdict(result), "text": sendable(result.text)})

    def end(self, outcome: "Outcome") -> None:
        self._add("end", outcome=asdict(outcome))

    def _add(self, kind: str, **fields: Any) -> None:
        record = {"version": VERSION, "type": kind, "time": time.time(), **fields}
        append_record(self.path, record)
        self._apply(record)

    def _apply(self, record: dict[str, Any]) -> None:
        if record["type"] in ("start", "note", "reply"):
            self.closing_call = self.last_reply = self.outcome = None
        match record["type"]:
            case "start":
                self.setup = PromptPrefix(**record["setup"])
                self.messages, self.unanswered = list(record["messages"]), []
                self.context_tokens = 0
            case "note":
                self.note_ids.add(record["id"])
                self.reminders += record["reminder"]
                self.messages = extended(self.messages, "user", [text_block(record["text"])])
            case "reply":
                self._apply_reply(record)
            case "result":
                self._apply_result(record)
            case "end":
                self.outcome, self.tally, self.reminders = record["outcome"], Tally(), 0

    def _apply_reply(self, record: dict[str, Any]) -> None:
        self.last_reply = record
        self.messages = extended(self.messages, "assistant", record["content"])
        self.unanswered = calls_in(record["content"])
        self.replies += 1
        self.context_tokens = record["tokens"]
        self.tally.tokens += record["tokens"]
        self.tally.cost_usd += record["cost_usd"]

    def _apply_result(self, record: dict[str, Any]) -> None:
        call = next(call for call in self.unanswered if call["id"] == record["id"])
        self.unanswered.remove(call)
        if record["ends_turn"]:
            self.closing_call = call
        self.tally.tool_uses += 1
        block = result_block(call, record["text"], is_error=record["is_error"])
        self.messages = extended(self.messages, "user", [block])


def extended(
    messages: list[ModelMessage], role: str, blocks: list[ContentBlock]
) -> list[ModelMessage]:
    """`messages` and then `blocks`, with roles that alternate and no empty message."""
    if messages and messages[-1]["role"] == role:
        return [*messages[:-1], {"role": role, "content": messages[-1]["content"] + blocks}]
    return [*messages, {"role": role, "content": blocks}] if blocks else messages


def text_block(text: str) -> ContentBlock:
    return {"type": "text", "text": text}


def result_block(call: ContentBlock, text: str, *, is_error: bool = False) -> ContentBlock:
    block = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
    return block | {"is_error": True} if is_error else block


def calls_in(content: list[ContentBlock]) -> list[ContentBlock]:
    return [block for block in content if block["type"] == "tool_use"]


def text_in(content: list[ContentBlock]) -> str:
    return "".join(block["text"] for block in content if block["type"] == "text").strip()


def sendable(text: str) -> str:
    """The API refuses blank text, and the lone surrogates of file names that are not UTF-8."""
    return text.encode(errors="replace").decode() if text.strip() else "(empty)"


@dataclass(frozen=True)
class Step:
    kind: Literal["prompt", "remark", "said", "call", "result", "error", "summary", "end"]
    text: str


def read_steps(transcripts: Path, conversation: str) -> list[Step]:
    """The conversation as a person would read it."""
    records, _ = _read(_path(transcripts, conversation))
    return [step for record in records for step in _steps(record)]


def _steps(record: dict[str, Any]) -> Iterator[Step]:
    match record["type"]:
        case "start" if record["summary"]:
            yield Step("summary", record["summary"])
        case "note":
            yield Step("prompt" if record["id"] else "remark", record["text"])
        case "reply":
            if text := text_in(record["content"]):
                yield Step("said", text)
            for call in calls_in(record["content"]):
                arguments = json.dumps(call["input"], ensure_ascii=False)
                yield Step("call", f"{call['name']} {arguments}")
        case "result":
            yield Step("error" if record["is_error"] else "result", record["text"])
        case "end" if record["outcome"]["ending"] not in ("tool", "reply"):
            yield Step("end", record["outcome"]["text"])


def _path(transcripts: Path, conversation: str) -> Path:
    return transcripts / f"{conversation}.jsonl"


def _read(path: Path) -> tuple[list[dict[str, Any]], int]:
    records, whole = read_records(path)
    for record in records:
        check_version(record.get("version"), VERSION, str(path))
    return records, whole
