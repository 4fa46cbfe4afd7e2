"""The built-in agent loop: ask the model, run its tools, and go on until the turn ends.

Each decision is made from the transcript, so resuming after a crash is the ordinary next step.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from gitteam.agent.base import Assignment, Ending, Outcome, ToolResult
from gitteam.agent.client import ModelClient
from gitteam.agent.recap import SUMMARY_REQUEST, recap
from gitteam.agent.reply import Reply
from gitteam.agent.tools.toolbox import Toolbox
from gitteam.agent.transcript import (
    ContentBlock,
    PromptPrefix,
    Transcript,
    calls_in,
    extended,
    read_steps,
    sendable,
    text_block,
    text_in,
)
from gitteam.events import AgentSaid, EventLog, Notice
from gitteam.model.errors import BudgetSpent, ContextFull, ModelError
from gitteam.secrets import Secrets
from gitteam.text import one_line

REMINDERS = 2
REPEATS_BEFORE_WARNING = 5
REPEATS_BEFORE_STOPPING = 10
FULL_CONTEXT = 0.8

_INTERRUPTED = "This call was interrupted, and may or may not have taken effect. Check first."
_CUT_OFF = (
    "Your reply hit the output limit, so no tool call in it ran. "
    "Go on in smaller pieces: write a long file in several calls."
)
_REPEATING = (
    f"You have done exactly the same {REPEATS_BEFORE_WARNING} times in a row. "
    "Try something else, or you will be stopped."
)


@dataclass(kw_only=True)
class Turn:
    job: Assignment
    setup: PromptPrefix
    """For a new context. One that has begun keeps its own."""
    transcript: Transcript
    toolbox: Toolbox
    client: ModelClient
    events: EventLog
    secrets: Secrets
    max_turns: int
    await_background: Callable[[], Awaitable[None]]
    """Returns once the inbox has news from background work, or there is no such work."""

    _requests: int = 0
    _repeats: int = 0
    _last_action: str = ""

    async def run(self) -> Outcome:
        try:
            outcome = await self._resume()
            while not outcome:
                outcome = await self._follow_up() or await self._request()
            return outcome
        except BudgetSpent as spent:
            return self._suspend("budget", str(spent))
        except ModelError as error:
            return self._suspend("error", str(error))
        except OSError as error:
            return self._suspend("error", f"gitteam could not save its work: {error}.")

    async def _resume(self) -> Outcome | None:
        """Take in what is new. With nothing new, a turn that is over gives its outcome again."""
        transcript = self.transcript
        if transcript.setup is None:
            transcript.start(self.setup, [])
        redirected = any(prompt.id not in transcript.note_ids for prompt in self.job.prompts)
        # Only the first batch can have begun. If it is in doubt, nothing may build on it.
        begun = next(self._batches(), [])
        if redirected or not all(map(self.toolbox.is_repeatable, begun)):
            for call in list(transcript.unanswered):
                transcript.add_result(call["id"], ToolResult(_INTERRUPTED, is_error=True))
        if redirected or transcript.outcome or not transcript.messages:
            await self._deliver(if_urgent=True)
        if transcript.outcome and transcript.outcome["ending"] not in ("budget", "error"):
            return replace(Outcome(**transcript.outcome), replayed=True)
        return None if transcript.messages else Outcome(ending="reply")

    async def _follow_up(self) -> Outcome | None:
        """Act on the last reply, unless that is done."""
        transcript = self.transcript
        await self._run_tools()
        if call := transcript.closing_call:
            return self._end("tool", tool=call["name"], arguments=call["input"])
        if not (reply := transcript.last_reply) or calls_in(reply["content"]):
            return None
        match reply["stop_reason"]:
            case "pause_turn" | "schema_enforcement_failed":
                pass
            case "max_tokens":
                transcript.add_note(_CUT_OFF)
            case "model_context_window_exceeded":
                await self._renew_context()
            case "refusal":
                return self._end("refusal", "The model refused to go on. Reword the request.")
            case _:
                return await self._stopped(text_in(reply["content"]))
        return None

    async def _run_tools(self) -> None:
        transcript = self.transcript

        async def answer(call: ContentBlock) -> None:
            if transcript.closing_call:
                result = ToolResult("Not run: an earlier call ended the turn.", is_error=True)
            else:
                result = await self.toolbox.call(call["id"], call["name"], call["input"])
            transcript.add_result(call["id"], result)

        for batch in self._batches():
            await _together([answer(call) for call in batch])

    def _batches(self) -> Iterator[list[ContentBlock]]:
        """The call that hands the work in goes last, so that it includes the others."""
        calls = sorted(self.transcript.unanswered, key=lambda c: c["name"] == self.job.must_call)
        return self.toolbox.batches(calls)

    async def _stopped(self, text: str) -> Outcome | None:
        if self.job.on_reply:
            await self.job.on_reply(text)
        await self.await_background()
        if await self._deliver(if_urgent=True):
            return None
        if not (tool := self.job.must_call):
            return self._end("reply", text)
        if self.transcript.reminders >= REMINDERS:
            said = f" It last said: {one_line(text, 400)}" if text else ""
            return self._end("silent", f"The model stopped without calling {tool}.{said}")
        reminder = f"You stopped without calling {tool}. Nothing counts until you call it."
        self.transcript.add_note(reminder, reminder=True)
        return None

    async def _request(self) -> Outcome | None:
        transcript = self.transcript
        if capped := self._check_caps():
            return capped
        if self.job.before_request:
            await self.job.before_request()
        if self._frozen.model != self.setup.model:
            await self._renew_context()
        elif self._context_is_nearly_full() and not transcript.server_is_working:
            await self._renew_context(await self._summary())
        await self._deliver()
        self._requests += 1
        try:
            reply = await self.client.ask(self.job, self._frozen, transcript.messages, self._keep)
        except ContextFull as full:
            if len(transcript.messages) == 1:
                raise ModelError(f"The prompt alone is too long for the model. {full}") from None
            await self._renew_context()
            return None
        content, stop_reason = reply.content, str(reply.stop_reason)
        if text := text_in(content) or reply.explanation:
            self.events.emit(AgentSaid(text=text, **self.job.labels))
        self._count_repeats(content, stop_reason)
        return None

    def _keep(self, reply: Reply) -> None:
        stop_reason = str(reply.stop_reason)
        self.transcript.add_reply(reply.content, stop_reason, reply.usage.total, reply.cost_usd)

    def _check_caps(self) -> Outcome | None:
        if self._requests >= self.max_turns:
            key = "maxTurns" if self.job.role.max_turns else "max_turns"
            return self._end(
                "turns", f"It reached the cap of {self.max_turns} model calls; `{key}` sets that."
            )
        if self._repeats >= REPEATS_BEFORE_STOPPING:
            action = one_line(self._last_action, 200)
            return self._end("stuck", f"It repeated itself {self._repeats} times: {action}")
        if self._repeats == REPEATS_BEFORE_WARNING and not self.transcript.server_is_working:
            self.transcript.add_note(_REPEATING)
        return None

    def _count_repeats(self, content: list[ContentBlock], stop_reason: str) -> None:
        calls = [f"{call['name']} {json.dumps(call['input'])}" for call in calls_in(content)]
        action = "; ".join(calls) or f"a reply that ended with {stop_reason}"
        answered_mail = not calls and stop_reason == "end_turn"
        repeated = action == self._last_action and not answered_mail
        self._repeats = self._repeats + 1 if repeated else 1
        self._last_action = action

    async def _deliver(self, *, if_urgent: bool = False) -> bool:
        """Add new prompts and mail to the transcript, and say whether there were any."""
        transcript, inbox = self.transcript, self.job.inbox
        mail = await inbox.unread() if inbox else []
        notes = (*self.job.prompts, *mail)
        new = {note.id: note for note in notes if note.id not in transcript.note_ids}
        if if_urgent and new and all(note.quiet for note in new.values()):
            return False
        if new and transcript.server_is_working:
            if not transcript.outcome:
                return False
            await self._renew_context()
        for note in new.values():
            transcript.add_note(self.secrets.hide_known(note.text), note.id)
        if inbox and mail:
            await inbox.mark_read([note.id for note in mail])
        return bool(new)

    @property
    def _frozen(self) -> PromptPrefix:
        return self.transcript.setup or self.setup

    def _context_is_nearly_full(self) -> bool:
        window = self.client.model(self._frozen.model).context_window
        if not window or self.transcript.context_tokens < FULL_CONTEXT * window:
            return False
        # Usage adds up every round of a server tool, but no text has more tokens than bytes.
        return self._context_size() >= FULL_CONTEXT * window

    def _context_size(self) -> int:
        return len(json.dumps(self.transcript.messages))

    async def _summary(self) -> str:
        messages = extended(self.transcript.messages, "user", [text_block(SUMMARY_REQUEST)])
        with suppress(ContextFull):
            return text_in((await self.client.ask(self.job, self._frozen, messages)).content)
        return ""

    async def _renew_context(self, summary: str = "") -> None:
        """History cannot be edited, so start again from a recap."""
        steps = await asyncio.to_thread(
            read_steps, self.transcript.path.parent, self.job.conversation
        )
        text = sendable(recap(steps, summary, self._context_size()))
        self.transcript.start(self.setup, extended([], "user", [text_block(text)]), summary)
        self.events.emit(Notice(text="Going on from a recap, in a new context.", **self.job.labels))

    def _end(self, ending: Ending, text: str = "", **call: Any) -> Outcome:
        outcome = Outcome(ending=ending, text=text, **call, **asdict(self.transcript.tally))
        self.transcript.end(outcome)
        return outcome

    def _suspend(self, ending: Ending, text: str) -> Outcome:
        """End for now: the next run takes up the turn where it stopped."""
        with suppress(OSError):
            return self._end(ending, text)
        return Outcome(ending=ending, text=text, **asdict(self.transcript.tally))


async def _together(calls: Sequence[Awaitable[None]]) -> None:
    """Like a task group, but the first failure is raised as itself."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
