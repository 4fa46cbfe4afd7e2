"""A lease's branch in the user's repository, which follows its workspace on a node. Calls block."""

from contextlib import ExitStack, suppress

from gitteam.errors import GitteamError
from gitteam.git.refs import move_ref
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.workspace.base import WorkspaceLost
from gitteam.workspace.files.slots import Slots
from gitteam.workspace.files.worktree import Worktree
from gitteam.workspace.history import Work, refuse_if_checked_out


class LeaseBranch:
    def __init__(self, repo: Repo, name: str, start: str) -> None:
        refuse_if_checked_out(repo, name)
        self._repo = repo
        self._name = name
        self.tip = repo.branch_tip(name)
        """None until the first change."""
        self._start = start

    def move_to(self, commit: str) -> None:
        """Each checkpoint takes the place of the last. A commit by anyone else is never dropped."""
        if commit == (self.tip or self._start):
            return
        refuse_if_checked_out(self._repo, self._name)
        theirs = self._repo.branch_tip(self._name)
        if theirs in (self.tip, None):
            self._update(commit, theirs)
            self.tip = commit
            return
        assert theirs
        files = Worktree(self._repo, self._repo.root, self._repo.common_dir / "index")
        tree, _ = files.merge(commit, theirs)
        self._update(files.commit(tree, "Merge other work on the branch", commit, theirs), theirs)
        raise WorkspaceLost(f"Somebody else committed to {self._name}. It now holds both works.")

    def _update(self, commit: str, expected: str | None) -> None:
        move_ref(self._repo.git, f"refs/heads/{self._name}", expected, commit, "gitteam")


def save_abandoned_work(paths: TeamPaths) -> None:
    """A killed process leaves work in its worktree. On its branch, it can go on anywhere."""
    with ExitStack() as held:
        idle = Slots(paths).idle()
        for slot in idle:
            held.callback(slot.release)
        for slot in idle:
            if slot.state.unsaved and slot.tree.is_dir():
                with suppress(GitteamError):  # Then the worktree keeps it.
                    slot.make_folders()
                    Work(paths.repo, slot).end()
