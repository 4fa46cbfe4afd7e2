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
            return self._repo.git.is_ancestor(commit, self._ref)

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
            return self._update_ref(landing, "commit") or Landed(landing)
        return (
            checkout.obstacle(landing)
            # `git merge` would start from any ancestor, and writes files before it tries the ref.
            or self._update_ref(landing, "abort")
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
            answer = git.optional("rev-parse", "--absolute-git-dir", "--symbolic-full-name", "HEAD")
            if answer is None and folder != self._repo.root:
                raise GitteamError(
                    f"{self.target} is checked out in {folder}, which git cannot read.",
                    "Run `git worktree repair`, or `git worktree prune` if it is gone.",
                )
            git_dir, _, branch = (answer or "").rpartition("\n")
            if branch == self._ref:
                return Checkout(git, Path(git_dir), self.target)
        return None

    def _worktrees(self) -> Iterator[Path]:
        yield self._repo.root
        for entry in self._repo.git.run("worktree", "list", "--porcelain", "-z").split("\0\0"):
            first, *facts = entry.split("\0")
            folder = Path(first.removeprefix("worktree "))
            if f"branch {self._ref}" in facts and folder.is_dir():
                yield folder

    def _update_ref(self, landing: Landing, ending: str) -> Held | None:
        """Compare and swap; ending in "abort" only shows that the swap would work."""
        script = f"start\nupdate {self._ref} {landing.commit} {landing.parent}\nprepare\n{ending}\n"
        result = self._repo.git.attempt(
            "update-ref", "-m", "gitteam: land", "--stdin", stdin=os.fsencode(script)
        )
        if result.returncode == 0:
            return None
        complaint = os.fsdecode(result.stderr).strip()
        return Held("checkout", f"git cannot move {self.target}: {complaint}")
