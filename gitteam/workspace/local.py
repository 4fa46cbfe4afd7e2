"""Implements `Workspace` on this machine, with a sandbox that starts at the first command."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from gitteam.git.refs import tree_of
from gitteam.sandbox.base import Stdio
from gitteam.sandbox.idle import IdleSandboxes
from gitteam.storage import sync_file_system
from gitteam.waiting import async_file_lock, in_thread, run_to_completion
from gitteam.workspace.approvals.refusals import with_refusals
from gitteam.workspace.base import (
    CommandResult,
    Lease,
    PathRefused,
    Process,
    Refusal,
    Search,
    Snapshot,
)
from gitteam.workspace.environment import extra_files
from gitteam.workspace.environment.access import Access
from gitteam.workspace.environment.git_folder import GitFolder
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.disk_cap import why_not_saved
from gitteam.workspace.files.size import is_large
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.surprises import Surprises
from gitteam.workspace.files.tree import Tree
from gitteam.workspace.files.worktree import Worktree
from gitteam.workspace.history import WorktreeHistory
from gitteam.workspace.inheritance import handing_over
from gitteam.workspace.own_sandbox import OwnSandbox
from gitteam.workspace.preparation import Preparation
from gitteam.workspace.reading.search import search_files
from gitteam.workspace.reading.worktree_files import WorkspaceFiles
from gitteam.workspace.running.commands import LocalProcess
from gitteam.workspace.running.hook_runner import HookRunner, signed_off
from gitteam.workspace.running.long_output import SavedOutput
from gitteam.workspace.running.temp_files import is_temp_path, not_a_temp_file, read_temp_file
from gitteam.workspace.running.watch import Watch, WatchedChild
from gitteam.workspace.setup import Setup
from gitteam.workspace.setup_trust import SetupTrust

_T = TypeVar("_T")


class LocalWorkspace:
    def __init__(
        self,
        host: Host,
        slot: Slot,
        lease: Lease,
        idle_sandboxes: IdleSandboxes,
        learns_any: Callable[[Sequence[Refusal]], Awaitable[bool]],
    ) -> None:
        """`learns_any` tells whether the user's own set-up uses a host that was refused."""
        self._host, self._slot, self._lease = host, slot, lease
        self._access = Access(host, slot, lease)
        self._worktree = Worktree(host.repo, slot.tree, slot.index)
        self._history = WorktreeHistory(host.repo, slot)
        self._git_folder = GitFolder(host, slot, self._access, self._worktree)
        parts = (self._access, self._worktree, self._git_folder)
        self._saved_output = SavedOutput(slot.home, self._access.home)
        self._save_output = None if lease.tests_commit else self._saved_output.save
        trust = SetupTrust(host, slot, *parts, self._history)
        self._setup = Setup(host, slot, lease, *parts, trust, self._save_output)
        self._surprises = Surprises(self._worktree, slot)
        self._watch = Watch(slot, host.caps, is_strict=lease.purpose == "ci")
        shared = (host, slot, self._access, self._git_folder)
        self._sandbox = OwnSandbox(*shared, self._setup, self._watch, idle_sandboxes)
        self._preparation = Preparation(*shared, trust, self._setup, self._sandbox, learns_any)
        self.root = str(self._access.root)
        self.home = slot.home
        """This is the private home's path outside the sandbox."""
        self.grants = lease.grants

    @property
    def closed(self) -> bool:
        return self._sandbox.closed

    @property
    def holds_slot(self) -> bool:
        """A closed workspace holds it until its work is saved."""
        return not self.closed or self._sandbox.lock.locked()

    def begin(self) -> None:
        self._wipe_if_for_review()  # A killed run may have left files.
        is_resumed = self._lease.branch and self._slot.state.head
        if not is_resumed:
            self._git_folder.clear()
            self._saved_output.clear()
            self._slot.update(readable_commits=[])
        with handing_over(self._host, self._slot, self._lease):
            self._history.begin(self._lease)
        extra_files.copy_granted_files(self._host, self._slot, self._worktree.timed_git)
        extra_files.make_mount_points(self._host, self._slot, self._access.granted_in_checkout)
        extra_files.fill_home(self._host, self._slot, self._access)

    async def resolve(self, path: str) -> str:
        return await asyncio.to_thread(self._files.resolve, path)

    async def read(self, path: str) -> bytes:
        if self._is_outside(path):
            return await self._read_outside(path)
        return await asyncio.to_thread(self._files.read, path)

    async def write(self, path: str, data: bytes) -> None:
        if self._lease.read_only:
            raise PathRefused("This workspace is read-only.")
        if self._is_outside(path):
            raise PathRefused(f"{path} leads outside the workspace.", "Write there with Bash.")
        async with self._sandbox.locked():
            self._sandbox.files_written = True
            await in_thread(self._surprises.note_write, await self.resolve(path), data)
            await in_thread(self._files.write, path, data)
        await self._sync_work()

    async def glob(self, pattern: str, path: str = ".") -> list[str]:
        return await self._run_git(lambda: self._files.glob(pattern, path))

    async def grep(self, search: Search) -> list[str]:
        if self._is_outside(search.path):
            contents = [(search.path, await self._read_outside(search.path))]
            return await asyncio.to_thread(search_files, search, contents)
        return await self._run_git(lambda: self._files.grep(search))

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        separate_stderr: bool = False,
        log: Path | None = None,
    ) -> CommandResult:
        failed_service = await self._preparation.start_services()
        async with async_file_lock(self._host.ports_lock):
            started = await self._sandbox.start_command(command, env, stdin, separate_stderr)
            result = await started.finish(
                timeout, log, None if separate_stderr else self._save_output
            )
        await self._sync_work()
        if separate_stderr:  # A program reads this output.
            await self._host.approvals.report(self._access.hosts.take_refusals())
            return result
        if failed_service:
            result = replace(result, output=f"{failed_service.output.rstrip()}\n{result.output}")
        result = with_refusals(result, self._access.hosts.take_refusals())
        return await self._host.approvals.after_command(result)

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Process:
        async with self._sandbox.running():
            variables = self._access.environment(env)
            return await LocalProcess.start(self._watch, argv, variables, self._host.secrets)

    async def open_shell(
        self, args: Sequence[str], stdio: Stdio, env: Mapping[str, str]
    ) -> WatchedChild:
        async with self._sandbox.running() as sandbox:
            return await self._watch.spawn(
                [sandbox.shell, *args], self._access.environment(env), stdio
            )

    async def prepare(self, *, refresh: bool = False) -> CommandResult:
        return await self._preparation.prepare(refresh)

    async def learn_hosts(self) -> None:
        async with self._sandbox.locked():
            await self._setup.learn_hosts()

    async def run_commit_hooks(self, message: str) -> tuple[CommandResult, str]:
        if self._host.commit_hooks.sign_off:
            message = signed_off(message, self._host)
        if not self._host.commit_hooks.hooks:
            return CommandResult(exit_code=0, output=""), message
        await self._commit(lambda: self._history.save(message))
        async with self._sandbox.running(), self._sandbox.paused():
            hooks_folder = await in_thread(self._git_folder.prepare_for_hooks)
        runner = HookRunner(self._host, self.run, Tree(self._slot.tree / ".git"), hooks_folder)
        result, message = await runner.run(message)
        if not result.ok:
            await self._run_git(lambda: self._git_folder.write(self._slot.state.head))
        return result, message

    async def merge(self, commit: str) -> list[str]:
        can_relock = bool(self._host.dependencies.relock)
        conflicts = await self._commit(lambda: self._history.merge(commit, can_relock))
        return conflicts or await self._regenerate_locks()

    async def make_readable(self, commit: str) -> None:
        async with self._sandbox.locked():
            await in_thread(self._git_folder.objects.add, commit)

    async def snapshot(self, message: str) -> Snapshot:
        snapshot = await self._commit(lambda: self._history.snapshot(message))
        if self._slot.state.relock and not snapshot.problems:
            stale = await self._regenerate_locks()
            snapshot = await self._commit(lambda: self._history.snapshot(message))
            problems = (f"{name} could not be regenerated: call Setup." for name in stale)
            snapshot = replace(snapshot, problems=(*snapshot.problems, *problems))
        return snapshot

    async def new_surprises(self) -> list[str]:
        return await self._run_git(lambda: self._surprises.describe_new({*self._history.changed()}))

    async def is_worth_giving_up(self) -> bool:
        if not is_large(self._slot.index) or self._slot.files.lstat(".git/logs/refs/stash"):
            return False
        return not await self._run_git(self._surprises.has_ignored_work)

    async def head_and_current_tree(self) -> tuple[str, str]:
        slot, worktree = self._slot, self._worktree

        def current_tree() -> str:
            if why_not_saved(slot):
                return tree_of(self._host.repo.git, slot.state.head)
            return worktree.current_tree(slot.excluded_paths())

        return await self._run_git(lambda: (slot.state.head, current_tree()))

    async def close(self) -> None:
        await run_to_completion(self._close())

    async def _close(self) -> None:
        async with self._sandbox.lock:
            if self.closed:
                return
            self._sandbox.closed = True
            with closing(self._slot):
                await self._sandbox.release(reuse=self._lease.purpose != "review")
                await self._watch.close()
                await in_thread(self._history.end, touched=self._sandbox.touched)
                await in_thread(self._wipe_if_for_review)
        await self._host.approvals.report(self._access.hosts.take_refusals())

    def _wipe_if_for_review(self) -> None:
        if self._lease.purpose == "review":
            self._slot.wipe()

    def _is_outside(self, path: str) -> bool:
        """Tell whether `path` names one of the files outside the worktree that can be read."""
        return self._saved_output.holds(path) or is_temp_path(path, self.root)

    async def _read_outside(self, path: str) -> bytes:
        if self._saved_output.holds(path):
            return await asyncio.to_thread(self._saved_output.read, path)
        if self._host.kind.name == "none" or not self._sandbox.current:
            raise not_a_temp_file(path)
        return await read_temp_file(self.spawn, path)

    async def _sync_work(self) -> None:
        """Force the files to disk before a transcript can say that they were written."""
        if self._lease.branch:
            await asyncio.to_thread(sync_file_system, self._slot.folder)

    @property
    def _files(self) -> WorkspaceFiles:
        return WorkspaceFiles(self._worktree, self._access.root, self._sandbox.mounted)

    async def _run_git(self, call: Callable[[], _T]) -> _T:
        """Run a call that uses the host's git on the worktree, with the sandbox paused."""
        async with self._sandbox.locked(), self._sandbox.paused():
            await self._watch.check_disk()
            return await in_thread(call)

    async def _commit(self, call: Callable[[], _T]) -> _T:
        """Run a call that may move `head`, and make the sandbox's git agree with the result."""

        def call_and_update_git_folder() -> _T:
            result = call()
            self._git_folder.is_current = False
            if self._sandbox.current:
                self._git_folder.update()
                if self._watch.may_have_processes:  # They cannot wait for the next command.
                    self._git_folder.objects.update()
            return result

        return await self._run_git(call_and_update_git_folder)

    async def _regenerate_locks(self) -> list[str]:
        """Regenerate the lock files that conflicted, and return those that are still stale."""
        if self._slot.state.relock:
            await self._preparation.set_up(refresh=True)
        return self._slot.state.relock
