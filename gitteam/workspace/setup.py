"""Giving a workspace its dependencies. Set-up has a sandbox of its own, with the network."""

from pathlib import Path

from gitteam.git.index import tracked_files, untracked_files
from gitteam.waiting import in_thread, to_its_end
from gitteam.workspace.base import CommandResult
from gitteam.workspace.commands import Command
from gitteam.workspace.environment.access import Access
from gitteam.workspace.environment.dependencies import (
    INSTALLED,
    digest_of_inputs,
    is_set_up,
    left_out,
    record_setup,
    untracked,
)
from gitteam.workspace.environment.extra_files import setup_credentials
from gitteam.workspace.files.worktree import Worktree


class Setup:
    def __init__(self, access: Access, worktree: Worktree) -> None:
        self._access = access
        self._slot = access.slot
        self._worktree = worktree
        self._dependencies = access.host.dependencies
        self.lent: dict[str, Path] = {} if self._dependencies.setup else self._dependencies.lendable

    def lend_only_untracked(self) -> None:
        """A loan must not cover files of the commit."""
        found = tracked_files(self._worktree.timed_git, self.lent) if self.lent else []
        tracked = [f"{name}/" for name in found]
        self.lent = {
            name: folder
            for name, folder in self.lent.items()
            if not any(each.startswith(f"{name}/") for each in tracked)
        }

    def is_due(self, *, untouched: bool) -> bool:
        """Decides whether the user's folders will do. `untouched`: no command has run yet."""
        inputs = self._inputs()
        pristine = untouched and not self._access.lease.branch
        if inputs == self._dependencies.lendable_inputs and (untouched or self.lent):
            self.lent = self._dependencies.lendable
            self._forget_output(remove=pristine)
            return False
        if not self.lent and is_set_up(self._slot, inputs, pristine=pristine):
            return False
        self._forget_output(remove=pristine)
        return True

    async def run(self, *, refresh: bool) -> CommandResult:
        steps = (self._dependencies.relock if refresh else "", self._dependencies.setup)
        script = " && ".join(f"(\n{step}\n)" for step in steps if step)
        before = await in_thread(self._begin)
        access, result = self._access, None
        with setup_credentials(access):
            sandbox = await access.host.kind.start(access.spec({}, setup=True))
            try:
                argv, env = [sandbox.shell, "-c", script], access.environment(setup=True)
                command = await Command.start(sandbox, argv, env, access.host.secrets)
                result = await command.finish(access.host.config.setup_timeout)
            finally:
                await to_its_end(sandbox.stop())
                await in_thread(self._end, before, refresh, bool(result and result.ok))
        return result

    def _begin(self) -> set[str]:
        # A file of the last set-up's that was edited since is work, and stays so.
        unedited = {*left_out(self._slot)}
        outputs = [n for n in self._slot.state.setup_outputs if n.endswith("/") or n in unedited]
        self._slot.update(setup_inputs="", setup_outputs=outputs)
        if self._dependencies.setup:
            # Removing a mount point takes the mount out of a sandbox that is running.
            for name in self.lent:
                self._worktree.files.remove(name)
            self.lent = {}
        return {name for name in untracked(self._worktree) if not INSTALLED.fullmatch(name)}

    def _end(self, before: set[str], refresh: bool, succeeded: bool) -> None:
        if self._access.lease.purpose == "ci":
            # CI is to test the commit, whatever set-up did to its files.
            self._worktree.check_out(self._slot.state.head)
        made = untracked(self._worktree) - before
        if refresh:
            # New lock files and vendored code are part of the work.
            made -= set(untracked_files(self._worktree.timed_git))
        outputs = {*self._slot.state.setup_outputs, *made}
        record_setup(self._slot, outputs, self._inputs() if succeeded else "")

    def _inputs(self) -> str:
        return digest_of_inputs(self._worktree.git, self._worktree.files, self._dependencies.setup)

    def _forget_output(self, *, remove: bool) -> None:
        self._slot.update(setup_inputs="")
        if remove and (outputs := self._slot.state.setup_outputs):
            for name in untracked(self._worktree).intersection(outputs):
                self._worktree.files.remove(name)
            self._slot.update(setup_outputs=[])
