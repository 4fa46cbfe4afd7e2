"""One turn of an outside agent: the built-in loop, with a whole stretch of work as each request.

The agent is stopped between steps whenever the loop has something to say or decide, so mail,
reminders, caps and resuming need no second implementation.
"""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from gitteam.agent.base import Outcome, ToolResult
from gitteam.agent.loop import REPEATS_BEFORE_STOPPING, REPEATS_BEFORE_WARNING, Turn
from gitteam.agent.outside.driver import Driver, SessionLost
from gitteam.agent.outside.own_tools import OwnTools
from gitteam.agent.outside.session import OutsideSession
from gitteam.agent.transcript import ContentBlock, text_block
from gitteam.events import AgentSaid, ToolFinished, ToolStarted
from gitteam.model.errors import BudgetSpent
from gitteam.model.prices import Model, Usage
from gitteam.text import one_line

_CARRY_ON = "You were interrupted. Check that your last step took effect, then carry on."
_OVER = "Your turn is over. Make no more calls."
_LONGEST_KEPT_RESULT = 10_000
_SECONDS_THAT_MEAN_PAUSED = 2
_ROUNDING_USD = 1e-6


@dataclass(kw_only=True)
class OutsideTurn(Turn):
    session: OutsideSession
    seconds_left: float
    start: Callable[["OutsideTurn"], Awaitable[Driver]]
    """Makes the driver, on the first request: a turn that is already over starts no program."""

    cleanup: AsyncExitStack = field(default_factory=AsyncExitStack)
    own_tools: OwnTools | None = None
    _driver: Driver | None = None
    _working: bool = False
    _speech: str = ""
    _remarks: list[str] = field(default_factory=list)
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)
    _fault: Exception | None = None

    async def run(self) -> Outcome:
        async with self.cleanup:
            outcome = await super().run()
            if self._driver and not self._working:
                await self._driver.close()
            return outcome

    async def _request(self) -> Outcome | None:
        if capped := self._check_caps():
            return capped
        if self.job.before_request:
            await self.job.before_request()
        if shortfall := self.session.budget.shortfall:
            raise BudgetSpent(shortfall)
        started = time.monotonic()
        try:
            async with asyncio.timeout(self.seconds_left):
                await self._prompt(await self._ready_driver())
        except TimeoutError:
            return self._end("turns", "It ran out of time; `agent_timeout` sets how much it has.")
        self.seconds_left -= time.monotonic() - started
        return None

    async def _ready_driver(self) -> Driver:
        if self._driver and self.session.id:
            return self._driver
        if self._driver:
            await self._driver.close()
        driver = self._driver or await self.start(self)
        is_ours = self._frozen.model == self.setup.model
        try:
            if not is_ours or (self.transcript.replies and not self.session.id):
                raise SessionLost
            self.session.become(await driver.open(self.session.id))
        except SessionLost:
            await self._recapitulate()
            self.session.become(await driver.open(None))
        self._driver = driver
        return driver

    async def _recapitulate(self) -> None:
        """What the agent has yet to hear goes last, where it will act on it."""
        self.session.become(None)
        news = self._news() if self.transcript.replies else ""
        await self._renew_context()
        if news:
            self.transcript.add_note(news)

    async def _prompt(self, driver: Driver) -> None:
        while self._remarks:
            self.transcript.add_note(self._remarks.pop(0))
        await self._deliver()
        self._requests += 1
        self._working = True
        try:
            stop = await driver.prompt(self._news() or _CARRY_ON)
        finally:
            if self.own_tools:
                await self.own_tools.abandon()
        self._working = False
        if self._fault:
            raise self._fault
        if stop == "forgotten":
            self.session.become(None)
        elif stop != "interrupted" and not (self.transcript.closing_call or self._remarks):
            self.transcript.add_reply([self._spoken()], stop)

    def _news(self) -> str:
        """What the transcript holds that the agent has not yet reacted to."""
        last = self.transcript.messages[-1]
        unheard = last["content"] if last["role"] == "user" else []
        return "\n\n".join(block["text"] for block in unheard if block["type"] == "text")

    async def call(self, tool: str, arguments: dict[str, Any]) -> ToolResult:
        """Answer a call that came over the member's socket."""
        if self.own_tools and tool in self.own_tools.names:
            return ToolResult(f"Use your own {tool} tool.", is_error=True)
        async with AsyncExitStack() as order:
            if not getattr(self.toolbox.tools.get(tool), "concurrent", False):
                await order.enter_async_context(self._one_at_a_time)
            if self.transcript.closing_call or not self._working:
                return ToolResult(_OVER, is_error=True)
            call_id = f"call_{os.urandom(8).hex()}"
            try:
                result = await self.toolbox.call(call_id, tool, arguments)
                self._record(call_id, tool, arguments, result)
            except Exception as fault:
                self._fault = fault
                result = ToolResult(_OVER, is_error=True, ends_turn=True)
        if result.ends_turn and self._driver:
            await self._driver.before_last_result()
        return result

    async def permit(self, call_id: str, tool: str, arguments: dict[str, Any]) -> str | None:
        if self.transcript.closing_call or not self.own_tools:
            return _OVER
        if refusal := await self.own_tools.admit(call_id, tool, arguments):
            self._record(call_id, tool, arguments, refusal)
            return refusal.text
        return None

    async def finished(
        self, call_id: str, tool: str, arguments: dict[str, Any], result: ToolResult
    ) -> None:
        kept = ToolResult(result.text[:_LONGEST_KEPT_RESULT], result.is_error)
        if self.own_tools and call_id in self.own_tools:
            judged = await self.own_tools.finish(call_id, kept)
            if objection := judged.text.removeprefix(self.secrets.hide_known(kept.text)).strip():
                self.remark(objection)
        else:
            labels = {"call_id": call_id, "tool": tool, **self.job.labels}
            detail = next((value for value in arguments.values() if isinstance(value, str)), "")
            self.events.emit(ToolStarted(detail=one_line(detail, 200), **labels))
            self.events.emit(ToolFinished(ok=not result.is_error, seconds=0, **labels))
        self._record(call_id, tool, arguments, kept)

    async def should_stop(self) -> bool:
        if (
            self.transcript.closing_call
            or self._fault
            or self._remarks
            or self.session.budget.exhausted
            or self._requests >= self.max_turns
            or self._repeats == REPEATS_BEFORE_WARNING
            or self._repeats >= REPEATS_BEFORE_STOPPING
            or await self._is_paused()
            or await self._has_mail()
        ):
            return True
        self._requests += 1
        return False

    def remark(self, text: str) -> None:
        self._remarks.append(text)

    def said(self, text: str) -> None:
        self._speech += text

    def used(self, model: str, usage: Usage) -> None:
        self.session.charge(model, usage, Model(model, "anthropic").cost_usd(usage))

    def cost_so_far(self, session_usd: float) -> None:
        if (uncounted := session_usd - self.session.cost_usd) > _ROUNDING_USD:
            self.session.charge(self.setup.model, Usage(), uncounted)

    async def _has_mail(self) -> bool:
        mail = await self.job.inbox.unread() if self.job.inbox else []
        return any(note.id not in self.transcript.note_ids for note in mail)

    async def _is_paused(self) -> bool:
        if not self.job.before_request:
            return False
        waiting = asyncio.ensure_future(self.job.before_request())
        self.cleanup.callback(waiting.cancel)
        await asyncio.wait([waiting], timeout=_SECONDS_THAT_MEAN_PAUSED)
        return not waiting.done()

    def _spoken(self) -> ContentBlock:
        text, self._speech = self.secrets.hide_known(self._speech.strip()), ""
        if text:
            self.events.emit(AgentSaid(text=text, **self.job.labels))
        return text_block(text)

    def _record(self, call_id: str, tool: str, arguments: Any, result: ToolResult) -> None:
        """A call enters the transcript with its result, so a crash leaves none unanswered."""
        if self.transcript.closing_call:
            return
        content = [
            self._spoken(),
            {"type": "tool_use", "id": call_id, "name": tool, "input": arguments},
        ]
        self.transcript.add_reply(content, "tool_use")
        self.transcript.add_result(
            call_id, replace(result, text=self.secrets.hide_known(result.text))
        )
        self._count_repeats(content, "tool_use")
