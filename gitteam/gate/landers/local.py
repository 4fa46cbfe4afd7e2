"""Lands on a branch of this repository, and fast-forwards the worktree that has it checked out."""

import asyncio
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from gitteam.board.task import Landing
from gitteam.errors import GitteamError
from gitteam.gate.base import Held, Landed, LandResult, TargetMoved
from gitteam.gate.prechecks import format_paths
from gitteam.git.command import Git, GitFailed
from gitteam.git.diffs import changed_paths
from gitteam.git.history import is_ancestor
from gitteam.git.index import deleted_files
from gitteam.git.merges import FastForwardRefused, merge_fast_forward
from gitteam.git.refs import check_move_ref, move_ref
from gitteam.git.worktrees import git_dir_and_head, list_worktrees, status, switch_files
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir

# Landing is retried, because an editor's `git status` locks the index for a moment.
_ATTEMPT_DELAYS = (0, 0.05, 0.2, 0.5)
_MAX_FILES_WATCHED = 100
_OPERATION_MARKERS = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "`git am`",
    "rebase-merge": "rebase",
}


class LocalLander:
    def __init__(self, paths: TeamPaths, target: str) -> None:
        self.target = target
        self._repo = paths.repo
        self._ref = f"refs/heads/{target}"
        self._lock_file = paths.shared / "locks" / f"{quote(target, safe='')}.landing"

    async def tip(self) -> str:
        if tip := await asyncio.to_thread(self._repo.branch_tip, self.target):
            return tip
        problem = f"The target branch `{self.target}` does not exist."
        raise GitteamError(problem, "Create it, or set another `target`.")

    async def contains(self, commit: str) -> bool:
        return await asyncio.to_thread(self._contains, commit)

    async def land(self, landing: Landing) -> LandResult:
        return await asyncio.to_thread(self._land, landing)

    @contextmanager
    def _landing_lock(self) -> Iterator[int]:
        """Take a lock that git inherits, so a new run waits for the landing of a killed one."""
        private_dir(self._lock_file.parent)
        with self._lock_file.open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield lock.fileno()
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)

    def _contains(self, commit: str) -> bool:
        with self._landing_lock():
            return is_ancestor(self._repo.git, commit, self._ref)

    def _land(self, landing: Landing) -> LandResult:
        with self._landing_lock() as lock:
            for delay in _ATTEMPT_DELAYS:
                time.sleep(delay)
                result = self._move(landing, lock)
                if not isinstance(result, Held):
                    return result
                if self._repo.branch_tip(self.target) != landing.parent:
                    return TargetMoved()
                if ".lock': File exists" not in result.text:
                    break
            return result

    def _move(self, landing: Landing, lock: int) -> LandResult:
        if self._is_being_rebased():
            text = f"{self.target} is being rebased. Finish or abort the rebase."
            return Held("checkout", text, lasts=self._is_being_rebased)
        checkout = self._find_checkout()
        if checkout and (held := _hold_for_users_work(*checkout, landing)):
            return held
        try:
            if not checkout:
                move_ref(self._repo.git, self._ref, landing.parent, landing.commit, "gitteam: land")
                return Landed(landing)
            # `git merge` would start from any ancestor, and writes files before it tries the ref.
            check_move_ref(self._repo.git, self._ref, landing.parent, landing.commit)
        except GitFailed as error:
            return Held("checkout", f"git cannot move {self.target}: {error.stderr}")
        return self._fast_forward(checkout[0], landing, lock)

    def _fast_forward(self, git: Git, landing: Landing, lock: int) -> LandResult:
        start = merge_fast_forward(git, self.target, landing.commit, lock)
        if isinstance(start, FastForwardRefused):
            if start.files_in_the_way:
                return _hold_for_files(git, start.files_in_the_way)
            text = f"git cannot move {self.target} in {git.cwd}: {start.stderr}"
            return Held("checkout", text)
        if start == landing.parent and is_ancestor(git, landing.commit, self._ref):
            return Landed(landing)
        # In the moment since the check, the user rewound, switched branch or locked the ref.
        switch_files(git, landing.commit, start)
        with suppress(GitFailed):
            move_ref(git, "HEAD", landing.commit, start, "gitteam: undo")
        return TargetMoved()

    def _is_being_rebased(self) -> bool:
        """Detect a rebase: it detaches HEAD, and would fail at its end if the target had moved."""
        common = self._repo.common_dir
        return any(
            os.fsencode(self._ref) in record.read_bytes().splitlines()
            for git_dir in (common, *common.glob("worktrees/*"))
            for name in ("head-name", "update-refs")
            for record in git_dir.glob(f"rebase-*/{name}")
        )

    def _find_checkout(self) -> tuple[Git, Path] | None:
        """Find the worktree that has the target checked out, and its git directory."""
        for folder in self._worktrees():
            git = self._repo.tree_git.at(folder)
            head = git_dir_and_head(git)
            if not head and folder != self._repo.root:
                raise GitteamError(
                    f"{self.target} is checked out in {folder}, which git cannot read.",
                    "Run `git worktree repair`, or `git worktree prune` if it is gone.",
                )
            if head and head.ref == self._ref:
                return git, head.git_dir
        return None

    def _worktrees(self) -> Iterator[Path]:
        yield self._repo.root
        for worktree in list_worktrees(self._repo.git):
            if worktree.ref == self._ref and worktree.folder.is_dir():
                yield worktree.folder


def _hold_for_users_work(git: Git, git_dir: Path, landing: Landing) -> Held | None:
    """Look for work of the user's that `git merge` would not notice, and so would undo."""
    for name, operation in _OPERATION_MARKERS.items():
        if (marker := git_dir / name).exists():
            text = f"Finish or abort the {operation} in {git.cwd}."
            return Held("checkout", text, lasts=marker.exists)
    # git takes a missing file for an unchanged one, and would write it again.
    if deleted := set(deleted_files(git)):
        written = changed_paths(git, landing.parent, landing.commit, deleted=False)
        if files := sorted(deleted.intersection(written)):
            return _hold_for_files(git, files)
    return None


def _hold_for_files(git: Git, files: list[str]) -> Held:
    watched = files[:_MAX_FILES_WATCHED]
    before = status(git, watched)
    return Held(
        "checkout",
        f"Landing would overwrite your changes in {git.cwd}: {format_paths(files)}. "
        "Commit, stash or move them.",
        # The first line of a status is the branch.
        lasts=lambda: len(before) > 1 and status(git, watched) == before,
    )
