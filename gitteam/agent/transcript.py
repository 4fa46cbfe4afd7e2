"""Stores a conversation as an append-only file of JSON lines, from which all its state derives."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from gitteam.agent.base import Outcome, ToolResult
from gitteam.agent.transcript_records import VERSION, read_transcript, well_formed
from gitteam.model.messages import (
    ContentBlock,
    ModelMessage,
    PromptPrefix,
    calls_in,
    result_block,
    sendable,
    text_block,
    text_in,
)
from gitteam.records import from_record, has_shape
from gitteam.storage import append_record

_WRITING_TOOLS = ("Write", "Edit")
_READING_TOOLS = ("Read", "Glob", "Grep")


@dataclass
class TurnTotals:
    cost_usd: float = 0
    tokens: int = 0
    unpriced_tokens: int = 0
    tool_uses: int = 0


@dataclass
class Transcript:
    path: Path
    prefix: PromptPrefix | None = None
    messages: list[ModelMessage] = field(default_factory=list)
    note_ids: set[str] = field(default_factory=set)
    unanswered: list[ContentBlock] = field(default_factory=list)
    """The last reply's tool calls that have no result yet."""
    replies: int = 0
    reminders: int = 0
    context_tokens: int = 0
    opening_tokens: int = 0
    """The size of this context at its first reply. A recap cannot make it smaller than that."""
    totals: TurnTotals = field(default_factory=TurnTotals)
    damaged: bool = False
    """A record of this context is lost, so the API would refuse `messages`."""
    wrote_files: bool = False
    _last_written: set[str] = field(default_factory=set)
    # A new note, reply or context resets these three.
    last_reply: dict[str, Any] | None = None
    ending_call: ContentBlock | None = None
    outcome: dict[str, Any] | None = None

    @classmethod
    def load(cls, transcripts: Path, conversation: str) -> "Transcript":
        """Read a conversation in order to add to it."""
        transcript, valid_size = cls.read(transcript_path(transcripts, conversation))
        if valid_size:
            # Drop a half-written last line, which the next append could otherwise make valid.
            os.truncate(transcript.path, valid_size)
        return transcript

    @classmethod
    def read(cls, path: Path) -> tuple["Transcript", int]:
        """Return the conversation in a file, and the size of the file's complete lines."""
        transcript = cls(path)
        records, valid_size = read_transcript(path)
        for record in records:
            if not (record and transcript._can_follow(record)):
                transcript._lose_context()
            if record:
                transcript._apply(record)
        return transcript, valid_size

    @property
    def in_server_tool(self) -> bool:
        """Whether the API is in the middle of one of its own tools. It accepts no text then."""
        replies = [message for message in self.messages[-2:] if message["role"] == "assistant"]
        blocks = replies[-1]["content"] if replies else []
        started = {block["id"] for block in blocks if block["type"] == "server_tool_use"}
        return bool(started - {block.get("tool_use_id") for block in blocks})

    @property
    def expected_files(self) -> list[str]:
        """The files that this conversation wrote, and that no later call can have deleted."""
        running = json.dumps([call["input"] for call in self.unanswered], ensure_ascii=False)
        return sorted(path for path in self._last_written if Path(path).name not in running)

    def start(self, prefix: PromptPrefix, messages: list[ModelMessage], summary: str = "") -> None:
        """Begin a context: the first one, or a new one that replaces the last."""
        # `asdict` would copy every tool's schema.
        setup = {each.name: getattr(prefix, each.name) for each in fields(prefix)}
        self._add("start", setup=setup, messages=messages, summary=summary)

    def add_note(
        self,
        text: str,
        note_id: str | None = None,
        *,
        reminder: bool = False,
        media: Sequence[ContentBlock] = (),
    ) -> None:
        """Add text for the model. Prompts and mail have an id; gitteam's own remarks have none."""
        with_media = {"media": list(media)} if media else {}
        self._add("note", id=note_id, text=sendable(text), reminder=reminder, **with_media)

    def add_reply(
        self, content: list[ContentBlock], stop_reason: str, tokens: int = 0, cost_usd: float = 0
    ) -> None:
        self._add(
            "reply", content=content, stop_reason=stop_reason, tokens=tokens, cost_usd=cost_usd
        )

    def add_result(self, call_id: str, result: ToolResult) -> None:
        self._add("result", id=call_id, **{**asdict(result), "text": sendable(result.text)})

    def end(self, outcome: Outcome) -> None:
        self._add("end", outcome=asdict(outcome))

    def count_usage(self, tokens: int, cost_usd: float) -> None:
        """Add to the turn's totals. This writes no record."""
        self.totals.tokens += tokens
        self.totals.cost_usd += cost_usd
        if not cost_usd:
            self.totals.unpriced_tokens += tokens

    def _add(self, kind: str, **values: Any) -> None:
        record = well_formed({"version": VERSION, "type": kind, "time": time.time(), **values})
        size = self.path.stat().st_size if self.path.exists() else 0
        try:
            append_record(self.path, record)
        except OSError:
            # Once another record followed it, half a line would read as damage.
            with suppress(OSError):
                os.truncate(self.path, size)
            raise
        self._apply(record)

    def _can_follow(self, record: dict[str, Any]) -> bool:
        """Return False if the record shows that one before it is missing."""
        match record["type"]:
            case "note" | "reply":
                return self.prefix is not None and not self.unanswered
            case "result":
                return any(call["id"] == record["id"] for call in self.unanswered)
        return True

    def _lose_context(self) -> None:
        self.damaged, self.unanswered, self._last_written = True, [], set()
        self.prefix = self.last_reply = self.ending_call = self.outcome = None

    def _apply(self, record: dict[str, Any]) -> None:
        if record["type"] in ("start", "note", "reply"):
            self.ending_call = self.last_reply = self.outcome = None
        match record["type"]:
            case "start":
                self.prefix, self.damaged = from_record(PromptPrefix, record["setup"]), False
                self.messages, self.unanswered, self.context_tokens = [], [], 0
                self.opening_tokens = 0
                for message in record["messages"]:
                    self._append(message["role"], message["content"])
            case "note":
                self.note_ids.add(record["id"])
                if record["reminder"]:
                    self.reminders += 1
                self._append("user", [text_block(record["text"]), *record.get("media", [])])
            case "reply":
                self.last_reply = record
                self._append("assistant", record["content"])
                self.unanswered = calls_in(record["content"])
                self.replies += 1
                self.context_tokens = record["tokens"]
                self.opening_tokens = self.opening_tokens or record["tokens"]
                self.count_usage(record["tokens"], record["cost_usd"])
            case "result":
                self._apply_result(record)
            case "end":
                self.outcome, self.totals, self.reminders = record["outcome"], TurnTotals(), 0

    def _apply_result(self, record: dict[str, Any]) -> None:
        call = next((call for call in self.unanswered if call["id"] == record["id"]), None)
        if not call:
            return
        self.unanswered.remove(call)
        if record["ends_turn"]:
            self.ending_call = call
        self._track_files(call, record["is_error"])
        self.totals.tool_uses += 1
        block = result_block(call, record["text"], is_error=record["is_error"])
        self._append("user", [block])

    def _track_files(self, call: ContentBlock, failed: bool) -> None:
        if call["name"] not in (*_WRITING_TOOLS, *_READING_TOOLS):
            self._last_written.clear()
        elif call["name"] in _WRITING_TOOLS and not failed:
            self.wrote_files = True
            if has_shape(call["input"], {"file_path": str}):
                self._last_written.add(call["input"]["file_path"])

    def _append(self, role: str, blocks: list[ContentBlock]) -> None:
        """Like `with_blocks`, but in place, so that loading takes linear time."""
        if self.messages and self.messages[-1]["role"] == role:
            self.messages[-1]["content"].extend(blocks)
        elif blocks:
            self.messages.append({"role": role, "content": list(blocks)})


@dataclass(frozen=True)
class Step:
    kind: Literal["prompt", "remark", "said", "call", "result", "error", "summary", "end"]
    text: str


def read_steps(transcripts: Path, conversation: str) -> list[Step]:
    """Return the conversation as steps for a person to read."""
    records, _ = read_transcript(transcript_path(transcripts, conversation))
    return [step for record in records if record for step in _steps(record)]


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
            yield Step("end", record["outcome"].get("text", ""))


def transcript_path(transcripts: Path, conversation: str) -> Path:
    return transcripts / f"{conversation}.jsonl"
