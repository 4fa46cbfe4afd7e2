"""The built-in agent loop: ask the model, run its tools, and go on until the turn ends.

Each decision is made from the transcript, so resuming after a crash is the ordinary next step.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gitteam.agent.base import Assignment, Ending, Inbox, Outcome, ToolResult
from gitteam.agent.recap import SUMMARY_REQUEST, recap
from gitteam.agent.tools.repeats import REPEAT_WARNING, Repeats
from gitteam.agent.tools.toolbox import Toolbox
from gitteam.agent.transcript import Transcript, read_steps
from gitteam.events import EventLog, Notice
from gitteam.model.base import Reply, Request
from gitteam.model.client import ModelClient
from gitteam.model.errors import BudgetSpent, ContextFull, ModelError
from gitteam.model.messages import (
    ContentBlock,
    ModelMessage,
    PromptPrefix,
    calls_in,
    sendable,
    text_block,
    text_in,
    with_blocks,
)
from gitteam.model.prices import Model
from gitteam.records import from_record
from gitteam.secrets import Secrets
from gitteam.text import one_line

REMINDERS = 2
FULL_CONTEXT = 0.8
LONG_CONTEXT_TOKENS = 160_000
"""Each call pays for the whole context, and some models charge more for it above 200,000."""

_INTERRUPTED = "This call was interrupted, and may or may not have taken effect. Check first."
_CUT_OFF = (
    "Your reply hit the output limit, so no tool call in it ran. "
    "Go on in smaller pieces: write a long file in several calls."
)


@dataclass(kw_only=True)
class Turn:
    assignment: Assignment
    model: Model
    new_prefix: PromptPrefix
    """Used when a context starts. One that has already started keeps its own prefix."""
    transcript: Transcript
    toolbox: Toolbox
    inbox: Inbox
    client: ModelClient
    events: EventLog
    secrets: Secrets
    max_turns: int
    before_request: Callable[[], Awaitable[None]]
    wait_for_subagent: Callable[[], Awaitable[None]]
    """Returns once the inbox has a background subagent's report, or at once if none is due."""

    _requests: int = 0
    _long_cache: bool = False
    _repeats: Repeats = field(default_factory=Repeats)

    async def run(self) -> Outcome:
        # It is chosen once for a turn, since a cache that is long only in part saves little.
        self._long_cache = self.client.long_cache_pays(
            self.assignment.role.name, **self.assignment.labels
        )
        try:
            outcome = await self._resume()
            while not outcome:
                outcome = await self._handle_reply() or self._check_limits()
                if not outcome:
                    await self.before_request()
                    outcome = await self._request()
            return outcome
        except BudgetSpent as spent:
            return self._suspend("budget", str(spent))
        except ModelError as error:
            return self._suspend("error", str(error))
        except OSError as error:
            return self._suspend("error", f"A fault on this machine stopped the work: {error}")

    async def _resume(self) -> Outcome | None:
        """Add new prompts and mail. If the turn is over and there are none, repeat its outcome."""
        transcript = self.transcript
        if transcript.prefix is None and not transcript.damaged:
            transcript.start(self.new_prefix, [])
        new = [note for note in self.assignment.prompts if note.id not in transcript.note_ids]
        interrupted = any(note.interrupts for note in new)
        # Only the first batch can have started. If its effect is unknown, no later call may run.
        started = next(self._batches(), [])
        if interrupted or not all(map(self.toolbox.is_repeatable, started)):
            for call in list(transcript.unanswered):
                transcript.add_result(call["id"], ToolResult(_INTERRUPTED, is_error=True))
        if not transcript.unanswered and (new or transcript.outcome or not transcript.messages):
            await self._add_notes(unless_quiet=True)
        outcome = from_record(Outcome, transcript.outcome)
        if outcome and outcome.ending not in ("budget", "error"):
            return replace(outcome, replayed=True)
        return None if transcript.messages else Outcome(ending="reply")

    async def _handle_reply(self) -> Outcome | None:
        """Act on the last reply, if that has not been done yet."""
        transcript = self.transcript
        for batch in self._batches():
            await _gather_or_cancel([self._run_tool(call) for call in batch])
        if call := transcript.ending_call:
            return self._end("tool", tool=call["name"], arguments=call["input"])
        if not (reply := transcript.last_reply) or calls_in(reply["content"]):
            return None
        match reply["stop_reason"]:
            case "pause_turn" | "schema_enforcement_failed":
                pass
            case "max_tokens":
                transcript.add_note(_CUT_OFF)
            case "model_context_window_exceeded":
                await self._new_context()
            case "refusal":
                return self._end("refusal", "The model refused to go on. Reword the request.")
            case _:
                return await self._handle_plain_reply(text_in(reply["content"]))
        return None

    async def _run_tool(self, call: ContentBlock) -> None:
        if self.transcript.ending_call:
            result = ToolResult("Not run: an earlier call ended the turn.", is_error=True)
        else:
            result = await self.toolbox.call(call["id"], call["name"], call["input"])
        self.transcript.add_result(call["id"], result)

    def _batches(self) -> Iterator[list[ContentBlock]]:
        # The call that submits the work goes last, so that it includes what the others change.
        last = self.assignment.must_call
        calls = sorted(self.transcript.unanswered, key=lambda call: call["name"] == last)
        return self.toolbox.batches(calls)

    async def _handle_plain_reply(self, text: str) -> Outcome | None:
        if self.assignment.on_reply:
            await self.assignment.on_reply(text)
        await self.wait_for_subagent()
        if await self._add_notes(unless_quiet=True):
            return None
        if not (tool := self.assignment.must_call):
            return self._end("reply", text)
        if self.transcript.reminders >= REMINDERS:
            said = f" It last said: {one_line(text, 400)}" if text else ""
            return self._end("silent", f"The model stopped without calling {tool}.{said}")
        reminder = f"You stopped without calling {tool}. Nothing counts until you call it."
        self.transcript.add_note(reminder, reminder=True)
        return None

    async def _request(self) -> Outcome | None:
        """Get the model's next reply into the transcript."""
        transcript = self.transcript
        if self._needs_new_context:
            await self._new_context()
        elif self._context_is_nearly_full() and not transcript.in_server_tool:
            await self._new_context(await self._ask_for_summary())
        await self._add_notes()
        self._requests += 1
        try:
            reply = await self.client.ask(self._request_for(transcript.messages), self._store)
        except ContextFull as full:
            if not await self._shorten_context():
                raise ModelError(f"The prompt alone is too long for the model. {full}") from None
            return None
        if text := text_in(reply.content) or reply.explanation:
            self.events.emit(self.assignment.said(text))
        self._repeats.add_reply(reply.content, reply.stop_reason)
        return None

    def _request_for(self, messages: list[ModelMessage]) -> Request:
        return Request(
            model=self.model,
            prefix=self.prefix,
            messages=messages,
            role=self.assignment.role.name,
            labels=self.assignment.labels,
            effort=self.assignment.role.effort,
            retries=self.assignment.retries,
            long_cache=self._long_cache,
        )

    def _store(self, reply: Reply, tokens: int, cost_usd: float) -> None:
        self.transcript.add_reply(reply.content, reply.stop_reason, tokens, cost_usd)

    def _check_limits(self) -> Outcome | None:
        if self._requests >= self.max_turns:
            key = "maxTurns" if self.assignment.role.max_turns else "max_turns"
            return self._end(
                "turns", f"It reached the cap of {self.max_turns} model calls; `{key}` sets that."
            )
        if self._repeats.is_stuck:
            return self._end("stuck", self._repeats.describe())
        if self._repeats.needs_warning and not self.transcript.in_server_tool:
            self.transcript.add_note(REPEAT_WARNING)
        return None

    async def _add_notes(self, *, unless_quiet: bool = False) -> bool:
        """Add new prompts and mail to the transcript, and return whether any were added."""
        transcript, mail = self.transcript, await self.inbox.unread()
        notes = (*self.assignment.prompts, *mail)
        new = {note.id: note for note in notes if note.id not in transcript.note_ids}
        if unless_quiet and new and all(note.quiet for note in new.values()):
            return False
        if new and transcript.in_server_tool:
            if not transcript.outcome:
                return False
            await self._new_context()
        for note in new.values():
            transcript.add_note(self.secrets.redact_known(note.text), note.id, media=note.media)
        if mail:
            await self.inbox.mark_read([note.id for note in mail])
        return bool(new)

    @property
    def prefix(self) -> PromptPrefix:
        """The prefix to send: the current context's own, unless that is for another model."""
        stored = self.transcript.prefix
        return stored if stored and stored.model == self.new_prefix.model else self.new_prefix

    @property
    def _needs_new_context(self) -> bool:
        """Whether the stored context cannot be sent: it is damaged, or is for another model."""
        return self.transcript.prefix != self.prefix

    def _context_is_nearly_full(self) -> bool:
        limit = max(LONG_CONTEXT_TOKENS, 2 * self.transcript.opening_tokens)
        if window := self.model.context_window:
            limit = min(limit, int(FULL_CONTEXT * window))
        # Usage adds up every round of a server tool, but no text has more tokens than bytes.
        return self.transcript.context_tokens >= limit and self._context_bytes() >= limit

    def _context_bytes(self) -> int:
        return len(json.dumps(self.transcript.messages))

    async def _ask_for_summary(self) -> str:
        messages = with_blocks(self.transcript.messages, "user", [text_block(SUMMARY_REQUEST)])
        try:
            return text_in((await self.client.ask(self._request_for(messages))).content)
        except ContextFull:
            return ""

    async def _shorten_context(self) -> bool:
        """Return False if nothing can go. A recap from a larger model may be too long itself."""
        if len(self.transcript.messages) > 1:
            await self._new_context()
            return True
        size = self._context_bytes()
        if self.transcript.replies:
            await self._new_context()
        return self._context_bytes() < 0.9 * size

    async def _new_context(self, summary: str = "") -> None:
        """Start a new context from a recap, because the old one's history cannot be edited."""
        folder, labels = self.transcript.path.parent, self.assignment.labels
        steps = await asyncio.to_thread(read_steps, folder, self.assignment.conversation)
        if self.transcript.damaged:
            self.events.warn(f"{self.transcript.path} is damaged; part of it is lost.", **labels)
        full_size = None if self._needs_new_context else self._context_bytes()
        text = sendable(recap(steps, summary, full_size))
        blocks = [text_block(text), *await self._lasting_blocks(text)]
        self.transcript.start(self.new_prefix, with_blocks([], "user", blocks), summary)
        self.events.emit(Notice(text="Going on from a recap, in a new context.", **labels))

    async def _lasting_blocks(self, recap_text: str) -> list[ContentBlock]:
        """Repeat the lasting notes that the old context had, unless the recap holds them whole."""
        blocks = []
        notes = (*self.assignment.prompts, *await self.inbox.unread())
        for note in {note.id: note for note in notes if note.lasting}.values():
            text = sendable(self.secrets.redact_known(note.text))
            if note.id in self.transcript.note_ids and (note.media or text not in recap_text):
                blocks += [text_block(text), *note.media]
        return blocks

    def _end(self, ending: Ending, text: str = "", **call: Any) -> Outcome:
        outcome = Outcome(ending=ending, text=text, **call, **asdict(self.transcript.totals))
        self.transcript.end(outcome)
        return outcome

    def _suspend(self, ending: Ending, text: str) -> Outcome:
        """End for now, even if that cannot be saved. The next run continues the turn."""
        text = self.secrets.redact(text)  # It goes on the board, which may be shared.
        with suppress(OSError):
            return self._end(ending, text)
        return Outcome(ending=ending, text=text, **asdict(self.transcript.totals))


async def _gather_or_cancel(calls: Sequence[Awaitable[None]]) -> None:
    """Run the calls as a task group does, but raise the first failure itself, not a group."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
