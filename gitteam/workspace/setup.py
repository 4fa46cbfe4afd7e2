"""Gives a workspace its dependencies. Set-up runs in a sandbox of its own."""

import os
import stat
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from gitteam.git.index import ignored_paths, tracked_files, untracked_files
from gitteam.git.worktrees import reset_files
from gitteam.sandbox.hosts.policy import Destination
from gitteam.waiting import in_thread, run_to_completion
from gitteam.workspace.approvals.project_registries import probe_script
from gitteam.workspace.approvals.refusals import with_refusals
from gitteam.workspace.base import CommandResult, Lease
from gitteam.workspace.environment.access import Access
from gitteam.workspace.environment.copies import CACHE_NAME, Copies
from gitteam.workspace.environment.denials import refused_ports
from gitteam.workspace.environment.dependencies import (
    DEPENDENCY_FOLDERS,
    digest_of_inputs,
    setup_inputs,
)
from gitteam.workspace.environment.extra_files import setup_credentials, write_certificates
from gitteam.workspace.environment.git_folder import GitFolder
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.disk_cap import why_not_saved
from gitteam.workspace.files.slots import INSTALLED_FOLDER, Slot
from gitteam.workspace.files.tree import is_within
from gitteam.workspace.files.worktree import Worktree
from gitteam.workspace.running.commands import Command
from gitteam.workspace.running.watch import Watch
from gitteam.workspace.setup_trust import SetupTrust, Trust


@dataclass
class Setup:
    _host: Host
    _slot: Slot
    _lease: Lease
    _access: Access
    _worktree: Worktree
    _git_folder: GitFolder
    _trust: SetupTrust
    _save_output: Callable[[str], str] | None

    def __post_init__(self) -> None:
        self._dependencies = self._host.dependencies
        self._can_overlay = self._host.kind.can_overlay
        self._copies = Copies(self._slot, self._host.checkout, self._access.root)
        always_mounted = self._can_overlay and not self._dependencies.setup
        self.overlays = self._dependencies.lendable if always_mounted else {}
        """These dependency folders of the user's are mounted copy-on-write in the worktree."""

    @property
    def is_lent(self) -> bool:
        return bool(self.overlays) or self._copies.exist

    def lent_folders_are_current(self) -> bool:
        """Tell whether the user's folders are in use, and were installed from these manifests."""
        if not self.is_lent or self._slot.state.relock:
            return False
        return self._inputs() == self._dependencies.lendable_inputs

    def lend_again(self) -> None:
        """Put the user's folders in the place of what a failed set-up left of them."""
        folders = self._untracked_only(self._dependencies.lendable)
        if self._can_overlay:
            for name in folders:
                self._slot.files.remove(name)
            self.overlays = folders
        else:
            self._copies.make(folders, self._dependencies.lendable_fingerprint)

    def has_work(self, refresh: bool) -> bool:
        must_copy = bool(self._dependencies.lendable) and not self._can_overlay
        return bool(self.script(refresh)) or must_copy or self._copies.exist

    def script(self, refresh: bool) -> str:
        steps = (self._dependencies.relock if refresh else "", self._dependencies.setup)
        return " && ".join(f"(\n{step}\n)" for step in steps if step)

    def drop_overlays_on_tracked_files(self) -> None:
        self.overlays = self._untracked_only(self.overlays)

    def try_reuse(self, *, untouched: bool) -> bool:
        """Reuse the user's folders or the last set-up's output. Return False if set-up must run.

        `untouched` means that no command has run in this workspace, and no file was written.
        """
        inputs = self._inputs()
        must_be_clean = untouched and not self._lease.branch
        if not self._can_lend(inputs, untouched):
            if not self.overlays and self._output_is_current(inputs, must_be_clean):
                return True
            self._forget_output(must_be_clean)
            return False
        if self._can_overlay:
            self._forget_output(must_be_clean)
            self.overlays = self._dependencies.lendable
        elif untouched or not self._copies.exist:
            folders = self._untracked_only(self._dependencies.lendable)
            source = self._dependencies.lendable_fingerprint
            if not self._copies.are_current(folders, source):
                self._forget_output(must_be_clean)
                self._copies.make(folders, source)
        return True

    async def run(self, *, refresh: bool, untouched: bool) -> CommandResult:
        if problem := await in_thread(why_not_saved, self._slot):
            return CommandResult(exit_code=1, output=problem)
        trust = await in_thread(self._trust.decide, refresh=refresh, untouched=untouched)
        result = await self._run(self.script(refresh), trust, refresh)
        # Programs connect to `localhost` without the proxy, so only their output shows a refusal.
        name = "127.0.0.1" if "127.0.0.1" in result.output else "localhost"
        for port in await in_thread(refused_ports, result.output, self._host.config):
            if not await trust.hosts.allows(server := Destination(name, port, private=True)):
                trust.hosts.on_refused(server)
        refusals = trust.hosts.take_refusals()
        if trust.withheld and not result.ok:
            refusals.append(trust.withheld)
        return with_refusals(result, refusals)

    async def learn_hosts(self) -> None:
        """Find the hosts that the user's own set-up and package managers use."""
        trust = await in_thread(self._trust.for_learning)
        await self._run(await in_thread(self._learning_script), trust, refresh=False)

    def _learning_script(self) -> str:
        setup, files = self._dependencies.setup, self._slot.files
        inputs = setup_inputs(self._worktree.git, files, setup)
        scripts = (
            files.read_if_there(name).decode(errors="replace") for name in inputs if name in setup
        )
        probes = probe_script(" ".join([setup, *inputs, *scripts]))
        own_setup = self.script(refresh=False) if self._trust.is_users_command() else ""
        # It always fails, so that no workspace takes its result for a finished set-up.
        return f"{own_setup}\n{probes}\nexit 1"

    async def _run(self, script: str, trust: Trust, refresh: bool) -> CommandResult:
        untracked_before, succeeded = await in_thread(self._begin, trust), False
        try:
            result = await self._run_in_sandbox(script, trust)
            succeeded = result.ok
        finally:
            await in_thread(self._record_output, trust, untracked_before, refresh, succeeded)
        learned = await in_thread(self._trust.learned, trust, succeeded=succeeded, refresh=refresh)
        await self._host.approvals.remember(learned)
        return result

    async def _run_in_sandbox(self, script: str, trust: Trust) -> CommandResult:
        host, access, credentials = self._host, self._access, bool(trust.tree)
        await in_thread(write_certificates, host, self._slot)
        await in_thread(self._git_folder.objects.update)
        with setup_credentials(host, self._slot, access) if credentials else nullcontext():
            sandbox = await host.kind.start(access.setup_spec(trust.hosts, credentials=credentials))
            watch = Watch(self._slot, host.caps, is_strict=True)
            try:
                await watch.follow(sandbox)
                argv = [sandbox.shell, "-c", script]
                env = access.environment(setup=True, credentials=credentials)
                command = await Command.start(watch, argv, env, host.secrets)
                return await command.finish(host.config.setup_timeout, save=self._save_output)
            finally:
                await run_to_completion(sandbox.stop())
                await run_to_completion(watch.close())

    def _can_lend(self, inputs: str, untouched: bool) -> bool:
        if not self._dependencies.setup:
            return True
        return inputs == self._dependencies.lendable_inputs and (untouched or self.is_lent)

    def _untracked_only(self, folders: dict[str, Path]) -> dict[str, Path]:
        """Leave out the folders in which this commit has files."""
        tracked = tracked_files(self._worktree.timed_git, folders) if folders else []
        return {
            name: folder
            for name, folder in folders.items()
            if not any(is_within(each, name) for each in tracked)
        }

    def _forget_output(self, remove: bool) -> None:
        self._copies.remove()
        self._slot.update(setup_inputs="")
        self._git_folder.forget_config()
        if remove and self._slot.state.setup_outputs:
            for name in self._untracked().intersection(self._slot.state.setup_outputs):
                self._slot.files.remove(name)
            self._slot.update(setup_outputs=[])

    def _begin(self, trust: Trust) -> set[str]:
        if self._dependencies.setup or trust.tree:
            self._copies.remove()
        if trust.tree:
            self._trust.start_clean(trust)
        # A file that the last set-up made, and that was edited since, now counts as work.
        unedited = set(self._slot.excluded_paths())
        outputs = [n for n in self._slot.state.setup_outputs if n.endswith("/") or n in unedited]
        self._slot.update(setup_inputs="", setup_outputs=outputs)
        self._git_folder.forget_config()
        self._git_folder.write_settings()
        if self._dependencies.setup:
            # Removing a mount point also removes the mount from a running sandbox.
            for name in self.overlays:
                self._slot.files.remove(name)
            self.overlays = {}
        return {name for name in self._untracked() if not INSTALLED_FOLDER.fullmatch(name)}

    def _record_output(
        self, trust: Trust, untracked_before: set[str], refresh: bool, succeeded: bool
    ) -> None:
        slot = self._slot
        self._trust.restore_files(trust)
        if self._lease.tests_commit:
            # CI must test the commit, even if set-up changed its files.
            reset_files(self._worktree.timed_git, slot.state.head)
        created = self._untracked() - untracked_before
        if refresh:
            # New lock files and vendored code are part of the work.
            created -= set(untracked_files(self._worktree.timed_git))
        inputs = self._with_paths(self._inputs()) if succeeded else ""
        outputs = created.union(slot.state.setup_outputs)
        kept = [name for name in outputs if "__pycache__" not in name and slot.files.lstat(name)]
        if succeeded:
            self._git_folder.remember_config()
        slot.update(setup_inputs=inputs, setup_outputs=sorted(kept), setup_ended_ns=time.time_ns())
        self._git_folder.write_settings()

    def _output_is_current(self, inputs: str, must_be_clean: bool) -> bool:
        slot, state = self._slot, self._slot.state
        if state.setup_inputs != self._with_paths(inputs):
            return False
        if not all(map(slot.files.lstat, state.setup_outputs)):
            return False
        paths = (slot.tree / name for name in state.setup_outputs)
        return not (must_be_clean and any(_changed_since(p, state.setup_ended_ns) for p in paths))

    def _inputs(self) -> str:
        return digest_of_inputs(self._worktree.git, self._slot.files, self._dependencies.setup)

    def _with_paths(self, inputs: str) -> str:
        """What set-up installs holds absolute paths, so it is stale once the files have moved."""
        return f"{inputs} {self._access.root}"

    def _untracked(self) -> set[str]:
        """List each untracked file, but an ignored or dependency folder only as `name/`."""
        git = self._worktree.timed_git
        folders = [f"{name}/" for name in (*DEPENDENCY_FOLDERS, "*.egg-info")]
        return {*untracked_files(git, also_ignore=folders), *ignored_paths(git, folders)}


def _changed_since(path: Path | os.DirEntry[str], time_ns: int) -> bool:
    status = os.lstat(path)
    if not stat.S_ISDIR(status.st_mode):
        return status.st_ctime_ns > time_ns
    if CACHE_NAME.fullmatch(path.name):
        return False
    with os.scandir(path) as entries:
        return any(_changed_since(entry, time_ns) for entry in entries)
