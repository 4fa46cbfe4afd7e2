"""Tells the person what was refused or learned, and in an attended run waits for their answer."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from gitteam.config import Config
from gitteam.events import EventLog, Notice
from gitteam.paths import TeamPaths
from gitteam.workspace.approvals.record import AccessRequest, ApprovalsFile, Approved
from gitteam.workspace.base import CommandResult, Refusal

MOST_REFUSALS = 20
"""A command can try any number of names, and a person will not read them all."""
_POLL_SECONDS = 0.2


@dataclass
class Approvals:
    file: ApprovalsFile
    events: EventLog = field(default_factory=EventLog)
    patience: float = 0
    """A failed command waits this many seconds for the person's answer."""
    _reported: set[Refusal] = field(default_factory=set)
    _waited_for: set[Refusal] = field(default_factory=set)

    @classmethod
    def of(cls, paths: TeamPaths, config: Config, events: EventLog | None = None) -> "Approvals":
        patience = config.command_timeout if config.asks_person else 0
        return cls(ApprovalsFile.of(paths), events or EventLog(), patience)

    async def read(self) -> Approved:
        return await asyncio.to_thread(self.file.read)

    async def remember(self, learned: Approved) -> None:
        """Store what a set-up of the user's own files, or of approved ones, has shown."""
        if hosts := await asyncio.to_thread(self._store, learned):
            text = f"Your own set-up uses {', '.join(hosts)}, so later set-ups may too."
            self.events.emit(Notice(text=f"{text} `gitteam reject host:NAME` takes one back."))

    async def set_up(self, attempt: Callable[[], Awaitable[CommandResult]]) -> CommandResult:
        """Run a set-up, and again whenever the person allows what made it fail."""
        while True:
            result = await attempt()
            if not await self._allowed_since(result):
                return result

    async def after_command(self, result: CommandResult) -> CommandResult:
        """Report a command's refusals. Only its caller knows whether it may be repeated."""
        if not (allowed := await self._allowed_since(result)):
            return result
        news = f"The person has now allowed {', '.join(allowed)}. Try again."
        return replace(result, output=f"{result.output}\n{news}", may_retry=True)

    async def report(self, refusals: Sequence[Refusal]) -> None:
        """Tell the person of each refusal once, and leave them a request."""
        if not refusals:
            return
        for refusal in await asyncio.to_thread(self._leave_requests, refusals):
            if refusal not in self._reported and len(self._reported) < MOST_REFUSALS:
                self._reported.add(refusal)
                request = refusal.name if refusal.scope else ""
                self.events.emit(Notice(text=refusal.text, level="warning", request=request))

    async def _allowed_since(self, result: CommandResult) -> list[str]:
        await self.report(result.refusals)
        asked = [each for each in result.refusals if each.scope and each not in self._waited_for]
        if result.ok or not asked or not self.patience:
            return []
        names = {each.name for each in asked} & (await self.read()).requests.keys()
        for name in sorted(names):
            answers = f"`gitteam approve {name}` or `gitteam reject {name}`"
            self.events.warn(f"Waiting up to {self.patience:g} s for {answers}.")
        with suppress(TimeoutError):
            async with asyncio.timeout(self.patience):
                while not names.isdisjoint((await self.read()).requests):
                    await asyncio.sleep(_POLL_SECONDS)
        # Nothing is waited for twice, so a set-up is not repeated without end.
        self._waited_for.update(asked)
        approved = await self.read()
        return [each.name for each in asked if _is_allowed(each, approved)]

    def _leave_requests(self, refusals: Iterable[Refusal]) -> list[Refusal]:
        """Return the refusals that the person has not decided."""
        with self.file.editing() as approved:
            undecided = [
                each
                for each in refusals
                if each.name not in approved.rejected and not _is_allowed(each, approved)
            ]
            for each in undecided:
                has_room = len(approved.requests) < MOST_REFUSALS or each.scope == "setups"
                if each.scope and has_room:
                    request = AccessRequest(each.scope, each.subject, each.text)
                    approved.requests.setdefault(each.name, request)
        return undecided

    def _store(self, learned: Approved) -> list[str]:
        with self.file.editing() as approved:
            new = [each for each in learned.setup_hosts if each not in approved.setup_hosts]
            approved.add("setup_hosts", *new)
            approved.add("proposed", *new)
            approved.add("setups", *learned.setups)
            approved.add("learned_from", *learned.learned_from)
        return new


def _is_allowed(refusal: Refusal, approved: Approved) -> bool:
    return bool(refusal.scope) and refusal.subject in getattr(approved, refusal.scope)
