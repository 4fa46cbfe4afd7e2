"""Makes a slot fit to go on after a crash or damage, and finds out when a task's work is lost."""

import os
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from gitteam.errors import Damaged, GitteamError
from gitteam.git import index, integrity, refs
from gitteam.git.history import is_ancestor
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.workspace.base import Lease
from gitteam.workspace.files.disk_cap import why_not_saved
from gitteam.workspace.files.slot_state import SlotState, StateCopies
from gitteam.workspace.files.slots import Slot, Slots
from gitteam.workspace.files.worktree import Worktree
from gitteam.workspace.history import WorktreeHistory


def restore_slot(repo: Repo, slot: Slot) -> None:
    """Rebuild what a slot's files depend on: its index and, if it has unsaved work, its branch."""
    state = slot.state
    if not (state.branch and state.head and slot.tree.is_dir()):
        return
    if state.unsaved:
        slot.make_folders()
        _restore_branch(repo, slot, state.branch)
    elif repo.branch_tip(state.branch) not in (state.head, None):
        return  # The files are about to be replaced.
    if integrity.is_whole(repo.git, slot.state.head, slot.state.base):
        _restore_index(Worktree(repo, slot.tree, slot.index), slot.state.head)


def save_slot(repo: Repo, slot: Slot) -> None:
    """Commit a slot's unsaved work to its branch."""
    state = slot.state
    if state.unsaved and slot.tree.is_dir():
        restore_slot(repo, slot)
        if _was_emptied(repo, slot):
            raise GitteamError("Its files were deleted.", "The task's next run restores them.")
        if problem := why_not_saved(slot):
            raise GitteamError(f"{slot.tree} went over its disk cap.", problem)
        history = WorktreeHistory(repo, slot)
        history.begin(Lease(purpose="task", commit=state.base, branch=state.branch))
        history.end()


def why_work_is_lost(
    paths: TeamPaths,
    lease: Lease,
    *,
    wrote_files: bool,
    expected_files: Collection[str],
    submission: str | None,
) -> str:
    """Gather a task's work so far, and return "" if `lease` will then get all of it.

    `wrote_files` and `submission` show that there was work if no copy of the slot's state does.
    """
    assert lease.branch
    repo, branch, copy = paths.repo, lease.branch, StateCopies(paths).read(lease.branch)
    if not (copy or wrote_files):
        return ""
    check_branch(repo, branch, lease.base)
    for slots, folder, state in _slots_with_unsaved_work(paths, branch):
        if copy and copy.state.generation != state.generation:
            continue
        with closing(slots.lock(folder, branch)) as slot:
            loss = _why_incomplete(repo, slot, expected_files)
            if slots.folder != paths.workspaces:
                save_slot(repo, slot)
        return loss
    if copy and copy.state.unsaved:
        return _why_out_of_reach(copy.folder)
    tip = repo.branch_tip(branch)
    if copy:
        no_commits = copy.state.head in (copy.state.base, lease.commit)
        return "" if no_commits else _why_not_on_branch(repo, branch, tip, copy.state.head)
    if unreadable := Slots(paths).unreadable():
        return f"Its unsaved work may be in {unreadable[0] / 'tree'}, whose state is damaged."
    return _why_not_on_branch(repo, branch, tip, submission)


def check_branch(repo: Repo, branch: str, base: str | None) -> None:
    """Raise if a branch exists but cannot be read back as far as `base`."""
    tip = repo.branch_tip(branch)
    if tip and integrity.is_whole(repo.git, tip, base):
        return
    if tip or integrity.is_broken_ref(repo.git, f"refs/heads/{branch}"):
        raise Damaged(f"The branch {branch} is damaged: git cannot read all of it.")


def _slots_with_unsaved_work(
    paths: TeamPaths, branch: str
) -> Iterator[tuple[Slots, Path, SlotState]]:
    for slots in Slots.everywhere(paths):
        for folder, state in slots.states().items():
            if state.branch == branch and state.unsaved and (folder / "tree").is_dir():
                yield slots, folder, state


def _why_incomplete(repo: Repo, slot: Slot, expected_files: Collection[str]) -> str:
    """Notice files that were deleted from outside, so that their deletion does not land."""
    restore_slot(repo, slot)
    if _was_emptied(repo, slot):
        git = Worktree(repo, slot.tree, slot.index).timed_git
        deleted = [name for name in index.tracked_files(git) if not slot.files.lstat(name)]
        index.write_files(git, deleted)
        return f"Its unsaved work was in {slot.tree}, which has been emptied."
    for file in (slot.tree / name for name in expected_files):
        if file.is_relative_to(slot.tree) and not os.path.lexists(file):
            return f"Its teammate wrote {file}, which is gone."
    return ""


def _was_emptied(repo: Repo, slot: Slot) -> bool:
    """Names that start with a dot do not count, since `rm -r *` leaves them."""
    if any(slot.tree.glob("[!.]*")):
        return False
    tracked = index.tracked_files(Worktree(repo, slot.tree, slot.index).git)
    return any(not name.startswith(".") for name in tracked)


def _why_out_of_reach(folder: Path) -> str:
    if (folder / "tree").is_dir():
        return f"Its unsaved work was in {folder / 'tree'}, which is no longer its workspace."
    return f"Its unsaved work was in {folder / 'tree'}, which is gone."


def _why_not_on_branch(repo: Repo, branch: str, tip: str | None, saved: str | None) -> str:
    if tip and (not saved or is_ancestor(repo.git, saved, tip)):
        return ""
    if not saved:
        return f"Its work is neither in a workspace nor on the branch {branch}."
    change = "no longer holds its work" if tip else "was deleted"
    return f"The branch {branch} {change}. That work was commit {saved}."


def _restore_branch(repo: Repo, slot: Slot, branch: str) -> None:
    state = slot.state
    if state.head == state.base:
        return
    check_branch(repo, branch, state.base)
    tip = repo.branch_tip(branch)
    if not integrity.is_whole(repo.git, state.head, state.base):
        # The files still hold all that the lost commits did, so they are committed again.
        slot.index.unlink(missing_ok=True)
        slot.update(head=tip or state.base)
    elif not tip:
        refs.move_ref(repo.git, f"refs/heads/{branch}", None, state.head, "gitteam: restore")


def _restore_index(worktree: Worktree, commit: str) -> None:
    if not integrity.is_whole_index(worktree.index):
        worktree.index.unlink(missing_ok=True)
        index.read_tree(worktree.git, commit)
    for name, module in worktree.submodules():
        if not integrity.is_whole_index(module.index):
            _restore_index(module, index.submodule_commits(worktree.git).get(name, "HEAD"))
