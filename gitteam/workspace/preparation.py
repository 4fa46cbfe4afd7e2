"""Decides when a workspace's set-up runs, and starts its services."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from gitteam.sandbox.base import Sandbox
from gitteam.waiting import in_thread, run_to_completion
from gitteam.workspace.approvals.refusals import with_refusals
from gitteam.workspace.base import CommandResult, Refusal
from gitteam.workspace.environment.access import Access
from gitteam.workspace.environment.git_folder import GitFolder
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.own_sandbox import OwnSandbox
from gitteam.workspace.running.services import start_services
from gitteam.workspace.setup import Setup
from gitteam.workspace.setup_trust import SetupTrust

_SUCCESS = CommandResult(exit_code=0, output="")
_UP_TO_DATE = "No manifest has changed, so the dependencies that are installed stay as they are."
_LENT_AGAIN = "The dependencies that were installed before this set-up are back in place."
_PROCESSES_ENDED = "Background processes have ended, and $TMPDIR is empty."


@dataclass
class Preparation:
    _host: Host
    _slot: Slot
    _access: Access
    _git_folder: GitFolder
    _trust: SetupTrust
    _setup: Setup
    _sandbox: OwnSandbox
    _learns_any: Callable[[Sequence[Refusal]], Awaitable[bool]]
    _with_services: Sandbox | None = None
    _starting_services: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def prepare(self, refresh: bool) -> CommandResult:
        result = await self.set_up(refresh or bool(self._slot.state.relock))
        if failure := await self.start_services(even_if_never_up=result.ok):
            failure = with_refusals(failure, self._access.hosts.take_refusals())
            failure = await self._host.approvals.after_command(failure)
            return failure if result.ok else result
        return result

    async def start_services(self, *, even_if_never_up: bool = False) -> CommandResult | None:
        """Start them again if their sandbox has ended, as after a cap. Return any failure."""
        services = self._host.config.services
        async with self._starting_services:
            last = self._with_services
            if not (services and (not last.alive if last else even_if_never_up)):
                return None
            failure = await start_services(services, self._sandbox.start_command)
            self._with_services = None if failure else self._sandbox.current
            return failure

    async def set_up(self, refresh: bool) -> CommandResult:
        if not self._setup.has_work(refresh):
            return _SUCCESS

        async def attempt() -> CommandResult:
            result = await self._set_up_once(refresh, may_reuse=True)
            if await self._learns_any(result.refusals):
                result = await self._set_up_once(refresh, may_reuse=False)
            return result

        return await self._host.approvals.set_up(attempt)

    async def _set_up_once(self, refresh: bool, *, may_reuse: bool) -> CommandResult:
        sandbox, setup = self._sandbox, self._setup
        async with sandbox.locked():
            untouched, was_lent = not sandbox.touched, setup.is_lent
            must_run = not may_reuse or (refresh and setup.script(refresh))
            async with sandbox.paused():
                if may_reuse and refresh and await in_thread(setup.lent_folders_are_current):
                    return replace(_SUCCESS, output=_UP_TO_DATE)
                if not must_run and await in_thread(setup.try_reuse, untouched=untouched):
                    return _SUCCESS
                await in_thread(self._git_folder.update)
            sandbox.files_written = True
            # A command in the background could change a script after it has been trusted.
            async with sandbox.paused() if self._trust.has_credentials else nullcontext():
                result = await setup.run(refresh=refresh, untouched=untouched)
                await in_thread(self._git_folder.update)
            # CI has no branch, and must not pass on dependencies other than the change's own.
            if not result.ok and was_lent and not setup.is_lent and self._slot.state.branch:
                told = await run_to_completion(self._lend_again())
                result = replace(result, output=f"{result.output.rstrip()}\n{told}")
        if refresh and result.ok:
            self._slot.update(relock=[])
        return result

    async def _lend_again(self) -> str:
        """Put the user's folders back after a failed set-up, and say so."""
        async with self._sandbox.paused():
            await in_thread(self._setup.lend_again)
        if self._setup.overlays and self._sandbox.current:
            await self._sandbox.current.stop()  # Only a new sandbox can get a mount.
            return f"{_LENT_AGAIN} {_PROCESSES_ENDED}"
        return _LENT_AGAIN
