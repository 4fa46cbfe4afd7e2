"""Fast-forwarding the worktree that has the target checked out. Every call blocks."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gitteam.board.task import Landing
from gitteam.gate.base import Held, Landed, TargetMoved
from gitteam.gate.screen import listed
from gitteam.git.command import Git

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
        names = ("--name-only", "-z")
        if deleted := set(self.git.fields("diff-files", "--diff-filter=D", *names)):
            commits = (landing.parent, landing.commit)
            written = self.git.fields("diff-tree", "-r", "--diff-filter=d", *names, *commits)
            if files := sorted(deleted.intersection(written)):
                return self._in_the_way(files)
        return None

    def fast_forward(self, landing: Landing, lock: int) -> Landed | TargetMoved | Held:
        output = self._merge_detached(landing.commit, lock)
        moved = re.search(r"^Updating (\w+)\.\..*^Fast-forward$", output, re.M | re.S)
        if not moved:
            return self._refusal(output)
        start, ref = moved[1], f"refs/heads/{self.branch}"
        if start == landing.parent and self.git.is_ancestor(landing.commit, ref):
            return Landed(landing)
        # In the moment since the check, the user rewound, switched branch or locked the ref.
        self.git.run("read-tree", "-m", "-u", landing.commit, start)
        self.git.attempt("update-ref", "-m", "gitteam: undo", "HEAD", start, landing.commit)
        return TargetMoved()

    def _merge_detached(self, commit: str, lock: int) -> str:
        """Its own session and no pipe, so that no signal to gitteam stops it halfway."""
        git = self.git.with_settings("core.abbrev=no").with_env(
            GIT_REFLOG_ACTION="gitteam", GIT_MERGE_VERBOSITY="2", GITTEAM_NOTHING=""
        )
        no_options = f"--config-env=branch.{self.branch}.mergeOptions=GITTEAM_NOTHING"
        with tempfile.TemporaryFile() as output:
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

    def _refusal(self, output: str) -> Held:
        if files := re.findall(r"^\t(.+)$", output, re.M):
            return self._in_the_way(files)
        complaint = re.sub(r"^Updating .*\n", "", output, flags=re.M).strip()
        return Held("checkout", f"git cannot move {self.branch} in {self.git.cwd}: {complaint}")

    def _in_the_way(self, files: list[str]) -> Held:
        def status() -> list[str]:
            options = ("--porcelain", "-z", "--branch", "--no-ahead-behind", "--ignored", "-uall")
            git = self.git.with_env(GIT_LITERAL_PATHSPECS="1")
            return git.fields("status", *options, "--", *files[:_FILES_WATCHED])

        found = status()
        return Held(
            "checkout",
            f"Landing would overwrite your changes in {self.git.cwd}: {listed(files)}. "
            "Commit, stash or move them.",
            # The first entry is the branch.
            lasts=lambda: len(found) > 1 and status() == found,
        )
