"""Landing on a branch of this repository, wherever it is checked out."""

import asyncio
import fcntl
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from gitteam.board.task import Landing
from gitteam.errors import GitteamError
from gitteam.gate.base import Failed, Held, Landed, TargetMoved
from gitteam.gate.screen import listed
from gitteam.git import Git
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir

# An editor's `git status` holds the index's lock for a moment.
_PAUSES_FOR_A_LOCK = (0.05, 0.2, 0.5)
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "`git am`",
    "rebase-merge": "rebase",
}
_FAST_FORWARD = (
    *("merge", "--ff-only", "--strategy=ort", "--no-overwrite-ignore", "--no-autostash"),
    *("--no-verify-signatures", "--no-stat", "--no-progress"),
)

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
        if self._is_being_rebased():
            return Held("checkout", f"{self.target} is being rebased. Finish or abort the rebase.")
        if found := self._find_checkout():
            return self._fast_forward(*found, landing, lock)
        return self._update_ref(landing, "commit") or Landed(landing)

    def _is_being_rebased(self) -> bool:
        """Its worktree has a detached HEAD meanwhile, and the rebase would fail at its end."""
        common = self._repo.common_dir
        return any(
            os.fsencode(self._ref) in record.read_bytes().splitlines()
            for git_dir in (common, *common.glob("worktrees/*"))
            for name in ("head-name", "update-refs")
            for record in git_dir.glob(f"rebase-*/{name}")
        )

    def _find_checkout(self) -> tuple[Git, Path] | None:
        """git in the worktree that has the target checked out, and that worktree's git folder."""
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
                return git, Path(git_dir)
        return None

    def _worktrees(self) -> Iterator[Path]:
        yield self._repo.root
        for entry in self._repo.git.run("worktree", "list", "--porcelain", "-z").split("\0\0"):
            first, *facts = entry.split("\0")
            folder = Path(first.removeprefix("worktree "))
            if f"branch {self._ref}" in facts and folder.is_dir():
                yield folder

    def _update_ref(self, landing: Landing, ending: str) -> TargetMoved | Held | None:
        """Compare and swap; ending in "abort" only shows that the swap would work."""
        script = f"start\nupdate {self._ref} {landing.commit} {landing.parent}\nprepare\n{ending}\n"
        result = self._repo.git.attempt(
            "update-ref", "-m", "gitteam: land", "--stdin", stdin=os.fsencode(script)
        )
        return self._refused(landing, os.fsdecode(result.stderr)) if result.returncode else None

    def _fast_forward(self, git: Git, git_dir: Path, landing: Landing, lock: int) -> _Result:
        for marker, operation in _UNFINISHED.items():
            if (git_dir / marker).exists():
                return Held("checkout", f"Finish or abort the {operation} in {git.cwd}.")
        if deleted := _deleted_by_user(git, landing):
            return Held(
                "checkout",
                f"Landing would bring back files that you deleted in {git.cwd}: "
                f"{listed(deleted)}. Commit or undo the deletion.",
            )
        # `git merge` would start from any ancestor, and writes files before it tries the ref.
        if refusal := self._update_ref(landing, "abort"):
            return refusal
        output = self._merge_detached(git, landing.commit, lock)
        moved = re.search(r"^Updating (\w+)\.\..*^Fast-forward$", output, re.M | re.S)
        if not moved:
            return self._refused(landing, output, f" in {git.cwd}")
        if moved[1] == landing.parent and git.is_ancestor(landing.commit, self._ref):
            return Landed(landing)
        # In the moment since the check, the user rewound, switched branch or locked the ref.
        git.run("read-tree", "-m", "-u", landing.commit, moved[1])
        git.attempt("update-ref", "-m", "gitteam: undo", "HEAD", moved[1], landing.commit)
        return TargetMoved()

    def _merge_detached(self, git: Git, commit: str, lock: int) -> str:
        """Its own session and no pipe, so that no signal to gitteam stops it halfway."""
        git = git.with_settings("core.abbrev=no").with_env(
            GIT_REFLOG_ACTION="gitteam", GIT_MERGE_VERBOSITY="2", GITTEAM_NOTHING=""
        )
        no_options = f"--config-env=branch.{self.target}.mergeOptions=GITTEAM_NOTHING"
        with tempfile.TemporaryFile(dir=self._lock_file.parent) as output:
            subprocess.run(
                git.argv(no_options, *_FAST_FORWARD, commit),
                cwd=git.cwd,
                env=git.environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                pass_fds=[lock],
            )
            output.seek(0)
            return os.fsdecode(output.read())

    def _refused(self, landing: Landing, complaint: str, where: str = "") -> TargetMoved | Held:
        if self._repo.branch_tip(self.target) != landing.parent:
            return TargetMoved()
        if files := re.findall(r"^\t(.+)$", complaint, re.M):
            return Held(
                "checkout",
                f"Landing would overwrite your files{where}: {listed(files)}. "
                "Commit, stash or move them.",
            )
        complaint = re.sub(r"^Updating .*\n", "", complaint, flags=re.M).strip()
        return Held("checkout", f"git cannot move {self.target}{where}: {complaint}")


def _deleted_by_user(git: Git, landing: Landing) -> list[str]:
    """git takes a missing file for an unchanged one, and would write it again."""
    names = ("--name-only", "-z")
    deleted = set(git.fields("diff-files", "--diff-filter=D", *names))
    if not deleted:
        return []
    written = git.fields(
        "diff-tree", "-r", "--diff-filter=d", *names, landing.parent, landing.commit
    )
    return sorted(deleted.intersection(written))
