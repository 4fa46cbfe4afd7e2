"""Lands on a branch of this repository, and fast-forwards the worktree that has it checked out."""

import asyncio
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

from gitteam.board.task import Landing
from gitteam.errors import GitteamError
from gitteam.gate.base import Held, Landed, LandResult, TargetMoved
from gitteam.gate.landers.checkout import holds
from gitteam.gate.landers.checkout.plan import ReadOnlyFolder
from gitteam.gate.landers.checkout.repair import (
    landing_lock,
    repair_if_killed,
    repair_landings,
    try_to_repair_landings,
    worktree_folders,
)
from gitteam.gate.landers.checkout.swap import FilesInTheWay
from gitteam.gate.landers.checkout.update import (
    CheckoutBusy,
    CheckoutUpdate,
    HeadMoved,
)
from gitteam.gate.landers.checkout.users_git import SWITCHING, wait_for_commands, wait_while
from gitteam.git.command import Git, GitError, GitFailed
from gitteam.git.fast_forward import changed_entries, checkout_status
from gitteam.git.history import is_ancestor
from gitteam.git.refs import commit_of, move_ref
from gitteam.git.worktrees import git_dir_and_head, list_worktrees, switch_files
from gitteam.paths import TeamPaths

_ATTEMPTS = 20
_LONGEST_SWITCH_SECONDS = 600
_CATCH_UP_SECONDS = 0.5


class LocalLander:
    lands_batches = True
    batches_per_move = 8
    """Mail that arrives after a change's proof is recorded cannot hold it, so they are few."""

    def __init__(self, paths: TeamPaths, target: str) -> None:
        self.target = target
        self._repo = paths.repo
        self._ref = f"refs/heads/{target}"
        self._landing = threading.Lock()

    async def tip(self) -> str:
        if tip := await asyncio.to_thread(self._tip):
            return tip
        problem = f"The target branch `{self.target}` does not exist."
        raise GitteamError(problem, "Create it, or set another `target`.")

    async def contains(self, commit: str) -> bool:
        return await asyncio.to_thread(self._contains, commit)

    async def land(self, landing: Landing) -> LandResult:
        return await asyncio.to_thread(self._land, landing)

    def _tip(self) -> str | None:
        # Our own landing needs no repair, and each claim would wait for it to end.
        if not self._landing.locked():
            try_to_repair_landings(self._repo)
        return self._repo.branch_tip(self.target)

    def _contains(self, commit: str) -> bool:
        with landing_lock(self._repo):
            has_landed = is_ancestor(self._repo.git, commit, self._ref)
            if has_landed:
                repair_landings(self._repo)
            return has_landed

    def _land(self, landing: Landing) -> LandResult:
        try:
            with landing_lock(self._repo) as lock, self._landing:
                repair_landings(self._repo)
                result = self._move_when_free(landing, lock)
        except (GitteamError, OSError) as error:
            result = holds.for_failure(self.target, error)
        # The branch may have moved just before the failure, or the user may have moved it.
        if isinstance(result, Held) and self._tip() != landing.parent:
            return Landed(landing) if self._contains(landing.commit) else TargetMoved()
        return result

    def _move_when_free(self, landing: Landing, lock: int) -> LandResult:
        git = replace(self._repo.git, inherited_locks=(lock,))
        for attempt in range(_ATTEMPTS):
            try:
                if checkout := self._find_checkout():
                    root, git_dir = checkout
                    return self._fast_forward(git.at(root), git_dir, landing, attempt > 0)
                return self._move_branch(git, landing)
            except CheckoutBusy:
                continue
        return Held("checkout", f"git commands keep running in {self._repo.root}.")

    def _fast_forward(
        self, git: Git, git_dir: Path, landing: Landing, lock_early: bool
    ) -> LandResult:
        if held := holds.wait_for_checkout(self._repo, self.target, git.cwd, git_dir):
            return held
        update = CheckoutUpdate.new(self._repo, git.cwd, git_dir)
        result: LandResult | Exception = Landed(landing)
        with repair_if_killed(self._repo):
            try:
                update.swap_files(self.target, landing.parent, landing.commit, lock_early)
                self._move_ref(git, landing)
            except Exception as error:
                result = error
            was_killed = isinstance(result, GitError) and not isinstance(result, GitFailed)
            update.settle(git_was_killed=was_killed)
        match result:
            case HeadMoved():
                return TargetMoved()
            case FilesInTheWay():
                return holds.for_files(self._repo.tree_git.at(git.cwd), result.names)
            case ReadOnlyFolder():
                return holds.for_read_only_folder(result.folder)
            case Exception():
                raise result
        return result

    def _move_branch(self, git: Git, landing: Landing) -> LandResult:
        """Move a target that no worktree has checked out. This locks none of the user's indexes."""
        folders = worktree_folders(self._repo)
        if held := holds.wait_for_switches(self._repo, self.target, folders):
            return held
        if self._find_checkout():
            raise CheckoutBusy
        self._move_ref(git, landing)
        # A switch that began in this very moment may have checked out the old tip's files.
        wait_for_commands(folders, SWITCHING, _LONGEST_SWITCH_SECONDS)
        for folder in folders:
            wait_while(partial(self._cannot_catch_up, folder, landing), _CATCH_UP_SECONDS)
        return Landed(landing)

    def _move_ref(self, git: Git, landing: Landing) -> None:
        move_ref(git, self._ref, landing.parent, landing.commit, "gitteam: land")

    def _cannot_catch_up(self, folder: Path, landing: Landing) -> bool:
        """Update a worktree that is at the landed commit without its files. Say if that failed."""
        if commit_of(self._repo.git.at(folder), "HEAD") != landing.commit:
            return False
        git = self._repo.tree_git_for(landing.commit).at(folder)
        try:
            edits = checkout_status(git).edits
            changes = changed_entries(self._repo.git, landing.parent, landing.commit)
            if any(edits[name].staged == changes[name].old for name in edits.keys() & changes):
                switch_files(git, landing.parent, landing.commit)
        except GitError:  # Most likely the user's next command has locked the index.
            return True
        return False

    def _find_checkout(self) -> tuple[Path, Path] | None:
        """Find the worktree that has the target checked out, and its git directory."""
        git, root = self._repo.git, self._repo.root
        if (head := git_dir_and_head(git)) and head.ref == self._ref:
            return root, head.git_dir
        for folder, ref, _ in list_worktrees(git):
            if ref != self._ref or not folder.is_dir():
                continue
            if not (head := git_dir_and_head(git.at(folder))):
                raise GitteamError(
                    f"{self.target} is checked out in {folder}, which git cannot read.",
                    "Run `git worktree repair`, or `git worktree prune` if it is gone.",
                )
            if head.ref == self._ref:
                return folder, head.git_dir
        return None
