"""Fast-forwarding the worktree that has the target checked out. Every call blocks."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gitteam.board.task import Landing
from gitteam.gate.base import Held, Landed, TargetMoved
from gitteam.gate.prechecks import listed
from gitteam.git.command import Git, GitFailed
from gitteam.git.diffs import changed_paths
from gitteam.git.history import is_ancestor
from gitteam.git.index import deleted_files
from gitteam.git.merges import FastForwardRefused, merge_fast_forward
from gitteam.git.refs import move_ref
from gitteam.git.worktrees import status, switch_files

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "`git am`",
    "rebase-merge": "rebase",
}
_FILES_WATCHED = 100


@dataclass(frozen=True)
class Checkout:
    git: Git
    git_dir: Path
    branch: str

    def obstacle(self, landing: Landing) -> Held | None:
        """What `git merge` would pass over, and so undo."""
        for name, operation in _UNFINISHED.items():
            if (marker := self.git_dir / name).exists():
                text = f"Finish or abort the {operation} in {self.git.cwd}."
                return Held("checkout", text, lasts=marker.exists)
        # git takes a missing file for an unchanged one, and would write it again.
        if deleted := set(deleted_files(self.git)):
            written = changed_paths(self.git, landing.parent, landing.commit, deleted=False)
            if files := sorted(deleted.intersection(written)):
                return self._in_the_way(files)
        return None

    def fast_forward(self, landing: Landing, lock: int) -> Landed | TargetMoved | Held:
        start = merge_fast_forward(self.git, self.branch, landing.commit, lock)
        if isinstance(start, FastForwardRefused):
            return self._refusal(start)
        ref = f"refs/heads/{self.branch}"
        if start == landing.parent and is_ancestor(self.git, landing.commit, ref):
            return Landed(landing)
        # In the moment since the check, the user rewound, switched branch or locked the ref.
        switch_files(self.git, landing.commit, start)
        with suppress(GitFailed):
            move_ref(self.git, "HEAD", landing.commit, start, "gitteam: undo")
        return TargetMoved()

    def _refusal(self, refused: FastForwardRefused) -> Held:
        if refused.files_in_the_way:
            return self._in_the_way(refused.files_in_the_way)
        text = f"git cannot move {self.branch} in {self.git.cwd}: {refused.complaint}"
        return Held("checkout", text)

    def _in_the_way(self, files: list[str]) -> Held:
        watched = files[:_FILES_WATCHED]
        found = status(self.git, watched)
        return Held(
            "checkout",
            f"Landing would overwrite your changes in {self.git.cwd}: {listed(files)}. "
            "Commit, stash or move them.",
            # The first entry is the branch.
            lasts=lambda: len(found) > 1 and status(self.git, watched) == found,
        )
