"""Landing on a branch of this repository, wherever it is checked out."""

import asyncio
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from gitteam.board.task import Landing
from gitteam.errors import GitteamError
from gitteam.gate.base import Failed, Held, Landed, TargetMoved
from gitteam.gate.landers.checkout import Checkout
from gitteam.git.command import GitFailed
from gitteam.git.history import is_ancestor
from gitteam.git.refs import check_move_ref, move_ref
from gitteam.git.worktrees import git_dir_and_head, list_worktrees
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir

# An editor's `git status` holds the index's lock for a moment.
_PAUSES_FOR_A_LOCK = (0.05, 0.2, 0.5)

_Result = Landed | TargetMoved | Held


class LocalLander:
    def __init__(self, paths: TeamPaths, target: str) -> None:
        self.target = target
        self._repo = paths.repo
        self._ref = f"refs/heads/{target}"
        self._lock_file = paths.shared / "locks" / f"{quote(target, safe='')}.landing"

    async def tip(self) -> str:
        tip = await asyncio.to_thread(self._repo.branch_tip, self.target)
        if tip is None:
            raise GitteamError(
                f"The target branch `{self.target}` does not exist.",
                "Create it, or set another `target`.",
            )
        return tip

    async def contains(self, commit: str) -> bool:
        return await asyncio.to_thread(self._contains, commit)

    async def land(self, landing: Landing) -> Landed | TargetMoved | Held | Failed:
        return await asyncio.to_thread(self._land, landing)

    @contextmanager
    def _alone(self) -> Iterator[int]:
        """git inherits this lock, so the run after a kill waits for a landing that outlived it."""
        private_dir(self._lock_file.parent)
        with self._lock_file.open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield lock.fileno()
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)

    def _contains(self, commit: str) -> bool:
        with self._alone():
            return is_ancestor(self._repo.git, commit, self._ref)

    def _land(self, landing: Landing) -> _Result:
        with self._alone() as lock:
            for pause in _PAUSES_FOR_A_LOCK:
                result = self._try(landing, lock)
                if not (isinstance(result, Held) and ".lock': File exists" in result.text):
                    return result
                time.sleep(pause)
            return self._try(landing, lock)

    def _try(self, landing: Landing, lock: int) -> _Result:
        result = self._move(landing, lock)
        if isinstance(result, Held) and self._repo.branch_tip(self.target) != landing.parent:
            return TargetMoved()
        return result

    def _move(self, landing: Landing, lock: int) -> _Result:
        if self._is_being_rebased():
            text = f"{self.target} is being rebased. Finish or abort the rebase."
            return Held("checkout", text, lasts=self._is_being_rebased)
        checkout = self._find_checkout()
        if not checkout:
            return self._update_ref(landing) or Landed(landing)
        return (
            checkout.obstacle(landing)
            # `git merge` would start from any ancestor, and writes files before it tries the ref.
            or self._update_ref(landing, dry_run=True)
            or checkout.fast_forward(landing, lock)
        )

    def _is_being_rebased(self) -> bool:
        """Its worktree has a detached HEAD meanwhile, and the rebase would fail at its end."""
        common = self._repo.common_dir
        return any(
            os.fsencode(self._ref) in record.read_bytes().splitlines()
            for git_dir in (common, *common.glob("worktrees/*"))
            for name in ("head-name", "update-refs")
            for record in git_dir.glob(f"rebase-*/{name}")
        )

    def _find_checkout(self) -> Checkout | None:
        for folder in self._worktrees():
            git = self._repo.tree_git.at(folder)
            found = git_dir_and_head(git)
            if not found and folder != self._repo.root:
                raise GitteamError(
                    f"{self.target} is checked out in {folder}, which git cannot read.",
                    "Run `git worktree repair`, or `git worktree prune` if it is gone.",
                )
            if found and found.ref == self._ref:
                return Checkout(git, found.git_dir, self.target)
        return None

    def _worktrees(self) -> Iterator[Path]:
        yield self._repo.root
        for worktree in list_worktrees(self._repo.git):
            if worktree.ref == self._ref and worktree.folder.is_dir():
                yield worktree.folder

    def _update_ref(self, landing: Landing, *, dry_run: bool = False) -> Held | None:
        try:
            if dry_run:
                check_move_ref(self._repo.git, self._ref, landing.parent, landing.commit)
            else:
                move_ref(self._repo.git, self._ref, landing.parent, landing.commit, "gitteam: land")
        except GitFailed as error:
            return Held("checkout", f"git cannot move {self.target}: {error.stderr}")
        return None
