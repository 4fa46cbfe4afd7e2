"""One turn of an outside agent: the built-in loop, in which one request covers many steps.

The agent is stopped between steps whenever the loop has something to say or decide, so mail,
reminders, caps and resuming need no second implementation. Drivers call the public methods.
"""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from gitteam.agent.base import Outcome, ToolResult
from gitteam.agent.loop import Turn
from gitteam.agent.outside.driver import Driver, SessionLost
from gitteam.agent.outside.own_tools import OwnTools
from gitteam.agent.outside.session import OutsideSession
from gitteam.clock import awake_time
from gitteam.events import ToolFinished, ToolStarted
from gitteam.model.budget import Budget, call_event
from gitteam.model.errors import RateLimited
from gitteam.model.messages import ContentBlock, media_in, text_block
from gitteam.model.prices import Model, Usage
from gitteam.text import one_line

_CARRY_ON = "You were interrupted. Check that your last step took effect, then carry on."
_OVER = "Your turn is over. Make no more calls."
_RESULT_REPLACED = (
    "A PostToolUse hook replaced a tool's result, which gitteam cannot do for an outside agent's "
    "own tools. Use the built-in agent."
)
_LONGEST_STORED_RESULT = 10_000
_SECONDS_THAT_MEAN_PAUSED = 2
_ROUNDING_USD = 1e-6


@dataclass(kw_only=True)
class OutsideTurn(Turn):
    session: OutsideSession
    own_tools: OwnTools
    budget: Budget
    seconds_left: float
    cleanup: AsyncExitStack
    make_driver: Callable[["OutsideTurn"], Awaitable[Driver]]
    """Called at the first request, so that a turn that is already over starts no program."""

    _driver: Driver | None = None
    _working: bool = False
    _text: str = ""
    _remarks: list[str] = field(default_factory=list)
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)
    _tool_error: Exception | None = None
    _charged_at: float = field(default_factory=time.monotonic)

    async def run(self) -> Outcome:
        outcome = await super().run()
        if self._driver and not self._working:
            await self._driver.close()
        return outcome

    async def _request(self) -> Outcome | None:
        self.budget.check()
        started = awake_time()
        try:
            async with asyncio.timeout(self.seconds_left):
                await self._prompt(await self._open_driver())
        except TimeoutError:
            return self._end("turns", "It ran out of time; `agent_timeout` sets how much it has.")
        except RateLimited as limit:
            # The agent reports the limit as if it were a reply, and has taken no step.
            self._working, self._text = False, ""
            self._requests -= 1
            self.seconds_left -= awake_time() - started
            await self.budget.provider_limits.wait_out(limit)
            return None
        self.seconds_left -= awake_time() - started
        return None

    async def _open_driver(self) -> Driver:
        if self._driver and self.session.id:
            return self._driver
        if self._driver:
            await self._driver.close()
        driver = self._driver or await self.make_driver(self)
        try:
            if self._needs_new_context or (self.transcript.replies and not self.session.id):
                raise SessionLost
            self.session.set_id(await driver.open(self.session.id))
        except SessionLost:
            self.session.set_id(None)
            # Text that the agent has not seen goes after the recap, where it will act on it.
            unseen = self._unseen_text() if self.transcript.replies else ""
            await self._new_context()
            if unseen:
                self.transcript.add_note(unseen)
            self.session.set_id(await driver.open(None))
        self._driver = driver
        return driver

    async def _prompt(self, driver: Driver) -> None:
        while self._remarks:
            self.transcript.add_note(self._remarks.pop(0))
        await self._add_notes()
        self._requests += 1
        self._working = True
        try:
            stop = await driver.prompt(self._unseen_text() or _CARRY_ON, media_in(self._unseen()))
        finally:
            await self.own_tools.cancel_unfinished()
        self._working = False
        if self._tool_error:
            raise self._tool_error
        if stop == "forgotten":
            self.session.set_id(None)
        elif stop != "interrupted" and not (self.transcript.ending_call or self._remarks):
            self.transcript.add_reply([self._flush_text()], stop)

    def _unseen(self) -> list[ContentBlock]:
        last = self.transcript.messages[-1]
        return last["content"] if last["role"] == "user" else []

    def _unseen_text(self) -> str:
        return "\n\n".join(block["text"] for block in self._unseen() if block["type"] == "text")

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Run one of gitteam's tools, which the agent has called over MCP."""
        if name in self.own_tools.names:
            return ToolResult(f"Use your own {name} tool.", is_error=True)
        tool = self.toolbox.get(name)
        async with nullcontext() if tool and tool.concurrent else self._one_at_a_time:
            if self.transcript.ending_call or not self._working:
                return ToolResult(_OVER, is_error=True)
            call_id = f"call_{os.urandom(8).hex()}"
            try:
                result = await self.toolbox.call(call_id, name, arguments)
                self._record(call_id, name, arguments, result)
            except Exception as error:
                self._tool_error = error
                result = ToolResult(_OVER, is_error=True, ends_turn=True)
        if result.ends_turn and self._driver:
            await self._driver.before_last_result()
        return result

    async def before_own_call(self, call_id: str, tool: str, arguments: Any) -> str | None:
        """Return why the agent may not make this call of its own tool, or None if it may."""
        if self.transcript.ending_call:
            return _OVER
        if refusal := await self.own_tools.start(call_id, tool, arguments):
            self._record(call_id, tool, arguments, refusal)
            return refusal.text
        return None

    async def after_own_call(
        self, call_id: str, tool: str, arguments: dict[str, Any], result: ToolResult
    ) -> None:
        result = ToolResult(result.text[:_LONGEST_STORED_RESULT], result.is_error)
        if after_hooks := await self.own_tools.finish(call_id, result):
            unchanged = self.secrets.redact_known(result.text)
            if not after_hooks.text.startswith(unchanged):
                guards = self.toolbox.guards.agent
                guards.stop_reason = guards.stop_reason or _RESULT_REPLACED
            elif objection := after_hooks.text.removeprefix(unchanged).strip():
                self.add_remark(objection)
        else:
            # The agent did not ask first, so the toolbox has not reported this call.
            labels = {"call_id": call_id, "tool": tool, **self.assignment.labels}
            detail = next((value for value in arguments.values() if isinstance(value, str)), "")
            self.events.emit(ToolStarted(detail=one_line(detail, 200), **labels))
            self.events.emit(ToolFinished(ok=not result.is_error, seconds=0, **labels))
        self._record(call_id, tool, arguments, result)

    async def should_stop(self) -> bool:
        """Return whether the agent must stop before its next step. If not, count that step."""
        if (
            self.transcript.ending_call
            or self._tool_error
            or self._remarks
            or self.budget.exhausted
            or self._requests >= self.max_turns
            or self._repeats.needs_warning
            or self._repeats.is_stuck
            or await self._must_wait_or_stop()
            or any(note.id not in self.transcript.note_ids for note in await self.inbox.unread())
        ):
            return True
        self._requests += 1
        return False

    def add_remark(self, text: str) -> None:
        """Queue text to tell the agent before its next step."""
        self._remarks.append(text)

    def add_text(self, text: str) -> None:
        """Collect a piece of the agent's reply."""
        self._text += text

    def charge_usage(self, model: str, usage: Usage) -> None:
        self._charge(model, usage, Model(model, "anthropic").cost_usd(usage))

    def charge_up_to(self, session_usd: float) -> None:
        """Charge the part of the session's total cost that has not been charged yet."""
        if (uncharged := session_usd - self.session.cost_usd) > _ROUNDING_USD:
            self._charge(self.new_prefix.model, Usage(), uncharged)

    def _charge(self, model: str, usage: Usage, cost: float | None) -> None:
        role, seconds = self.assignment.role.name, time.monotonic() - self._charged_at
        self._charged_at += seconds
        call = call_event(role, model, usage, cost, seconds, self.assignment.labels)
        self.budget.record(call)
        self.events.emit(call)
        self.transcript.count_usage(usage.total, cost or 0)
        self.session.add_cost(cost or 0)

    async def _must_wait_or_stop(self) -> bool:
        """Tell whether the run is paused, or a hook has stopped the agent."""
        waiting = asyncio.ensure_future(self.before_request())
        self.cleanup.callback(waiting.cancel)
        await asyncio.wait([waiting], timeout=_SECONDS_THAT_MEAN_PAUSED)
        return not waiting.done() or waiting.exception() is not None

    def _flush_text(self) -> ContentBlock:
        text, self._text = self.secrets.redact_known(self._text.strip()), ""
        if text:
            self.events.emit(self.assignment.said(text))
        return text_block(text)

    def _record(self, call_id: str, tool: str, arguments: Any, result: ToolResult) -> None:
        """Add a call and its result to the transcript together, so a crash leaves none open."""
        if self.transcript.ending_call:
            return
        call = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        content = [self._flush_text(), call]
        redacted = replace(result, text=self.secrets.redact_known(result.text))
        self.transcript.add_reply(content, "tool_use")
        self.transcript.add_result(call_id, redacted)
        self._repeats.add_reply(content, "tool_use")
