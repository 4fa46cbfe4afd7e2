"""A workspace on this machine: one slot, and a sandbox that starts with its first command."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from gitteam.sandbox.base import Child, Sandbox, Stdio
from gitteam.sandbox.idle import IdleSandboxes
from gitteam.waiting import in_thread, to_its_end, turn
from gitteam.workspace.base import (
    CommandResult,
    PathRefused,
    Process,
    Search,
    Snapshot,
    WorkspaceLost,
)
from gitteam.workspace.commands import Command, Conversation
from gitteam.workspace.environment.access import Access
from gitteam.workspace.environment.extra_files import copy_granted_files, furnish_home, make_places
from gitteam.workspace.environment.git_view import visible_refs, write_git_view
from gitteam.workspace.files import commit_hooks
from gitteam.workspace.files.worktree_files import WorkspaceFiles
from gitteam.workspace.history import Work
from gitteam.workspace.services import start_services
from gitteam.workspace.setup import Setup

_T = TypeVar("_T")
_DONE = CommandResult(exit_code=0, output="")


class LocalWorkspace:
    def __init__(self, access: Access, shelf: IdleSandboxes) -> None:
        self._access = access
        self._host, self._slot = access.host, access.slot
        self._shelf = shelf
        self._work = Work(self._host.paths.repo, self._slot)
        self._setup = Setup(access, self._work.worktree)
        self._sandbox: Sandbox | None = None
        self._with_services: Sandbox | None = None
        self._one_at_a_time = asyncio.Lock()
        self._view_of = ""
        self._written = False
        self.closed = False

    def begin(self) -> None:
        self._work.begin(self._access.lease)
        copy_granted_files(self._access, self._work.worktree)
        make_places(self._access, self._access.granted_in_checkout)
        furnish_home(self._access)

    @property
    def root(self) -> str:
        return str(self._access.root)

    async def read(self, path: str) -> bytes:
        return await asyncio.to_thread(self._files.read, path)

    async def write(self, path: str, data: bytes) -> None:
        if self._access.lease.read_only:
            raise PathRefused("This workspace is read-only.")
        async with self._turn_on_the_host():
            self._written = True
            await in_thread(self._files.write, path, data)

    async def glob(self, pattern: str, path: str = ".") -> list[str]:
        return await self._with_git(lambda: self._files.glob(pattern, path))

    async def grep(self, search: Search) -> list[str]:
        return await self._with_git(lambda: self._files.grep(search))

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        keep_apart: bool = False,
        log: Path | None = None,
    ) -> CommandResult:
        async with turn(self._host.ports_lock):
            return await (await self._start(command, env, stdin, keep_apart)).finish(timeout, log)

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Process:
        async with self._running() as sandbox:
            return await Conversation.start(sandbox, argv, self._env(env), self._host.secrets)

    async def open_shell(
        self, arguments: Sequence[str], stdio: Stdio, env: Mapping[str, str]
    ) -> Child:
        async with self._running() as sandbox:
            return await sandbox.spawn([sandbox.shell, *arguments], self._env(env), stdio)

    async def prepare(self, *, refresh: bool = False) -> CommandResult:
        result = await self._set_up(refresh or bool(self._slot.state.relock))
        if not result.ok or not self._host.config.services:
            return result
        if not self._with_services or not self._with_services.alive:
            if not (started := await start_services(self._host.config.services, self._start)).ok:
                return started
            self._with_services = self._sandbox
        return result

    async def run_commit_hooks(self, message: str) -> tuple[CommandResult, str]:
        if not (hooks := self._host.commit_hooks):
            return _DONE, message
        await self._with_git(lambda: self._work.save(message))
        view = self._access.git_view
        if place := commit_hooks.place_in_tree(self._host.paths.repo, hooks):
            folder = self._access.root / place
        else:
            folder = view / await in_thread(commit_hooks.copy_into_view, hooks, self._slot.git_view)
        result = await self.run(
            commit_hooks.hooks_script(folder, view, self._slot.state.base),
            timeout=self._host.config.command_timeout,
            stdin=f"{message.rstrip()}\n".encode(errors="replace"),
            keep_apart=True,
        )
        edited = result.output.strip() if result.ok else ""
        return replace(result, output=result.stderr, stderr=""), edited or message

    async def merge(self, commit: str) -> list[str]:
        can_relock = bool(self._host.dependencies.relock)
        conflicts = await self._with_git(
            lambda: self._work.merge(commit, regenerate_locks=can_relock)
        )
        return conflicts or await self._regenerate_locks()

    async def snapshot(self, message: str) -> Snapshot:
        snapshot = await self._with_git(lambda: self._work.snapshot(message))
        if self._slot.state.relock and not snapshot.problems:
            stale = await self._regenerate_locks()
            snapshot = await self._with_git(lambda: self._work.snapshot(message))
            problems = (f"{name} could not be regenerated: call Setup." for name in stale)
            snapshot = replace(snapshot, problems=(*snapshot.problems, *problems))
        return snapshot

    async def draft(self) -> tuple[str, str]:
        return await self._with_git(self._work.draft)

    async def close(self) -> None:
        await to_its_end(self._close())

    async def _close(self) -> None:
        async with self._one_at_a_time:
            if self.closed:
                return
            self.closed = True
            try:
                if self._sandbox:
                    await self._shelf.put_back(self._sandbox)
                await in_thread(self._work.end, touched=self._written or bool(self._sandbox))
            finally:
                self._slot.release()

    @property
    def _files(self) -> WorkspaceFiles:
        return WorkspaceFiles(self._work.worktree, self._access.root, self._borrowed)

    @property
    def _borrowed(self) -> dict[str, Path]:
        return {**self._setup.lent, **self._access.granted_in_checkout}

    def _env(self, extra: Mapping[str, str] | None) -> dict[str, str]:
        return {**self._access.environment(), **(extra or {})}

    @asynccontextmanager
    async def _turn_on_the_host(self) -> AsyncIterator[None]:
        async with self._one_at_a_time:
            if self.closed:
                raise WorkspaceLost("The workspace is closed.")
            yield

    async def _with_git(self, call: Callable[[], _T]) -> _T:
        async with self._turn_on_the_host(), self._paused():
            return await in_thread(self._then_update_view, call)

    def _paused(self) -> AbstractAsyncContextManager[None]:
        return self._sandbox.paused() if self._sandbox else nullcontext()

    def _then_update_view(self, call: Callable[[], _T]) -> _T:
        result = call()
        if self._sandbox:
            self._update_view()
        return result

    def _update_view(self) -> None:
        if self._view_of != self._slot.state.head:
            repo, access = self._host.paths.repo, self._access
            refs = visible_refs(repo, self._host.target)
            write_git_view(repo, self._slot, refs, access.git_view, access.objects.values())
            self._view_of = self._slot.state.head

    async def _start(
        self,
        command: str,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        keep_apart: bool = False,
    ) -> Command:
        async with self._running() as sandbox:
            argv, secrets = [sandbox.shell, "-c", command], self._host.secrets
            return await Command.start(
                sandbox, argv, self._env(env), secrets, stdin=stdin, keep_apart=keep_apart
            )

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[Sandbox]:
        """Keeps its turn, so that no command starts in a sandbox that is paused."""
        async with self._turn_on_the_host():
            if self._sandbox and not self._sandbox.alive:
                await to_its_end(self._shelf.put_back(self._sandbox))
            if not self._sandbox or not self._sandbox.alive:
                await in_thread(self._furnish)
                spec = self._access.spec(self._setup.lent)
                self._sandbox = await self._shelf.get(self._slot.state.generation, spec)
            yield self._sandbox

    def _furnish(self) -> None:
        self._setup.lend_only_untracked()
        make_places(self._access, self._borrowed)
        self._update_view()

    async def _set_up(self, refresh: bool) -> CommandResult:
        dependencies = self._host.dependencies
        if not dependencies.setup and not (refresh and dependencies.relock):
            return _DONE
        async with self._turn_on_the_host():
            untouched = not self._sandbox and not self._written
            async with self._paused():
                if not refresh and not await in_thread(self._setup.is_due, untouched=untouched):
                    return _DONE
                await in_thread(self._update_view)
            self._written = True
            result = await self._setup.run(refresh=refresh)
            self._view_of = ""
        if refresh and result.ok:
            self._slot.update(relock=[])
        return result

    async def _regenerate_locks(self) -> list[str]:
        """Returns the lock files that are still stale."""
        if self._slot.state.relock:
            await self._set_up(refresh=True)
        return self._slot.state.relock
