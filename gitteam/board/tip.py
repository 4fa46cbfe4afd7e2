"""Tells a board that is damaged from one that does not exist yet. git reports both as missing."""

import re
from pathlib import Path

from gitteam.errors import Damaged
from gitteam.git.branch import Branch
from gitteam.git.integrity import is_broken_ref, logged_ids
from gitteam.paths import TeamPaths


class BoardBranch(Branch):
    """The board's branch. Two files in the team's state name its last commit and tree."""

    def __init__(self, paths: TeamPaths) -> None:
        # The ref's log is what a damaged board is restored from.
        git = paths.repo.git.with_settings("core.logAllRefUpdates=true")
        super().__init__(git, paths.board_ref)
        self.name = paths.board_ref.removeprefix("refs/heads/")
        self.tip_file = paths.state / "board.tip"
        self.lock_file = paths.state / "board.lock"
        self._tree_file = paths.state / "board.tree"
        self._git_dir = paths.repo.common_dir

    def tip(self) -> str | None:
        """Return None if there is no board. Raise if there is one that git cannot read."""
        while True:
            tip = super().tip()
            damage = self._lost_commits(tip) if tip else self._lost_board()
            if not damage:
                return tip
            if super().tip() == tip:  # Otherwise another process has just written.
                raise damage

    def deletion(self) -> Damaged | None:
        """Report a branch that was deleted with git. That may be on purpose, so it can be read."""
        if not self.tip_file.exists() or self.tip():
            return None
        return Damaged(
            f"The board's branch {self.name} was deleted.",
            "`gitteam doctor --repair` restores it. "
            f"To start an empty board instead, delete {self.tip_file}.",
        )

    def record(self, tip: str) -> None:
        self._tree_file.write_text(f"{tip} {self.id_of(f'{tip}^{{tree}}')}\n")
        self.tip_file.write_text(f"{tip}\n")

    def recorded_commit(self) -> str | None:
        return next(iter(_ids_in(self.tip_file)), None)

    def recorded_tree(self, commit: str) -> str | None:
        """Return the tree of the last commit, which may be readable when the commit is not."""
        ids = _ids_in(self._tree_file)
        return ids[-1] if ids[:1] == [commit] else None

    def _lost_board(self) -> Damaged | None:
        # When git deletes a branch, it deletes the branch's log too.
        if is_broken_ref(self._git, self.ref) or logged_ids(self._git_dir, self.ref):
            return Damaged(f"The board is damaged: git cannot read the branch {self.name}.")
        return None

    def _lost_commits(self, tip: str) -> Damaged | None:
        """When a ref's file is lost, git falls back on an older value from `packed-refs`."""
        recorded = self.recorded_commit()
        if recorded in (None, tip):
            return None
        if logged_ids(self._git_dir, self.ref, only_recent=True)[:1] != [recorded]:
            return None
        return Damaged(f"The board is damaged: the branch {self.name} has lost its last commits.")


def _ids_in(file: Path) -> list[str]:
    try:
        return re.findall(r"[0-9a-f]{40,64}", file.read_text("ascii", "replace"))
    except FileNotFoundError:
        return []
