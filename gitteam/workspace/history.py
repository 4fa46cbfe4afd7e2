"""The files of one slot as commits: starting, saving and merging. Calls block."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from gitteam.errors import GitteamError, Refused
from gitteam.git.command import GitError, GitFailed
from gitteam.git.history import is_ancestor, merge_base
from gitteam.git.index import clean, write_tree
from gitteam.git.objects import object_ids, read_blob
from gitteam.git.refs import move_ref, tree_of
from gitteam.git.repo import Repo
from gitteam.git.worktrees import is_checked_out
from gitteam.workspace.base import Lease, Snapshot, WorkspaceLost
from gitteam.workspace.environment.dependencies import kept_between_leases, left_out
from gitteam.workspace.environment.detect import LOCK_FILES
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.submodules import check_out_with_submodules, filled_submodules
from gitteam.workspace.files.worktree import Worktree

UNFINISHED = "Save unfinished work"


class Work:
    def __init__(self, repo: Repo, slot: Slot) -> None:
        self.worktree = Worktree(repo, slot.tree, slot.index)
        self._repo = repo
        self._slot = slot
        self._ref = f"refs/heads/{slot.state.branch}"
        self._on_branch = True
        self._tree = ""
        """Of `head`. Empty while the index may be ahead of it, as after a crash."""
        self._changed: tuple[str, str, tuple[str, ...]] = ("", "", ())

    def begin(self, lease: Lease) -> None:
        slot = self._slot
        if not lease.branch:
            self._start_clean(lease.commit)
            slot.update(head=lease.commit, base=lease.base or lease.commit)
            return
        refuse_if_checked_out(self._repo, self._slot.state.branch)
        tip, tree, start_tree = object_ids(
            self._repo.git, self._ref, f"{self._ref}^{{tree}}", f"{lease.commit}^{{tree}}"
        )
        self._on_branch = bool(tip)
        if slot.state.unsaved and slot.tree.is_dir():
            slot.make_folders()
            if tip and tip != slot.state.head:
                self.save(UNFINISHED)
                self._publish(slot.state.head)
            return
        slot.update(unsaved=False)
        base = lease.base or lease.commit
        if not tip or tip != slot.state.head or slot.state.spoiled or not slot.tree.is_dir():
            self._start_clean(tip or lease.commit)
            base = (tip and merge_base(self._repo.git, tip, base)) or base
        else:
            base = slot.state.base
        self._tree = tree or start_tree
        slot.update(head=tip or lease.commit, base=base, unsaved=True)

    def save(self, message: str) -> list[str]:
        """Commit what is new. Returns what keeps the work from being submitted."""
        state = self._slot.state
        if state.branch and not state.unsaved:
            raise WorkspaceLost(f"A merge was cut short. The work is saved on {state.branch}.")
        known_tree, self._tree = self._tree, ""
        staged, unfit = self.worktree.stage(left_out(self._slot), state.head)
        tree = write_tree(self.worktree.git) if staged or not known_tree else known_tree
        if tree == (known_tree or tree_of(self._repo.git, state.head)):
            self._tree = tree
        else:
            self._publish(self.worktree.commit(tree, message, state.head), tree)
        problems = [f"git cannot store {name}: make it a readable file." for name in unfit]
        return problems + self._save_submodules(message)

    def snapshot(self, message: str) -> Snapshot:
        problems = self.save(message)
        changed = self.changed()
        problems += [f"{name} has conflict markers." for name in self.unresolved()]
        for folder in self.worktree.nested_repositories(changed):
            problems.append(f"{folder} is a nested git repository: remove {folder}/.git.")
        return Snapshot(commit=self._slot.state.head, changed=changed, problems=tuple(problems))

    def draft(self) -> tuple[str, str]:
        """`head`, and the tree of the files as they are now."""
        return self._slot.state.head, self.worktree.draft(left_out(self._slot))

    def changed(self) -> tuple[str, ...]:
        span = (self._slot.state.base, self._slot.state.head)
        if self._changed[:2] != span:
            self._changed = (*span, tuple(self.worktree.changed(*span)))
        return self._changed[2]

    def unresolved(self) -> list[str]:
        return self.worktree.with_markers(self.changed())

    def merge(self, commit: str, *, regenerate_locks: bool) -> list[str]:
        self.save("Save work before a merge")
        head = self._slot.state.head
        if is_ancestor(self._repo.git, commit, head):
            return self.unresolved()
        tree, conflicts = self.worktree.merge(head, commit)
        merged = self.worktree.commit(tree, "Merge the target", head, commit)
        refuse_if_checked_out(self._repo, self._slot.state.branch)
        with self._moving():
            self._publish(merged, tree)
            self._slot.update(base=commit)
        locks = [name for name in conflicts if PurePosixPath(name).name in LOCK_FILES]
        if not regenerate_locks or not locks:
            return conflicts
        # The target's pins stand, and the tool adds what this work needs.
        self._slot.update(relock=locks)
        for name in locks:
            with suppress(GitFailed):  # The target deleted it.
                if theirs := read_blob(self._repo.git, f"{commit}:{name}"):
                    self.worktree.files.write(name, theirs)
        return [name for name in conflicts if name not in locks]

    def end(self, *, touched: bool = True) -> None:
        """Afterwards the slot may be reused."""
        if self._slot.state.unsaved:
            if touched or not self._tree:
                self.save(UNFINISHED)
            nested = bool(self.worktree.nested_repositories(self.changed()))
            self._slot.update(unsaved=False, spoiled=self._slot.state.spoiled or nested)

    def _start_clean(self, commit: str) -> None:
        slot = self._slot
        untouched_at = slot.state.untouched_at if slot.state.made_by == os.getpid() else ""
        slot.update(head="", left_out=[], untouched_at="")
        if slot.state.spoiled:
            slot.wipe()
        slot.make_folders()
        try:
            if untouched_at:
                check_out_with_submodules(self.worktree, commit, untouched_at)
            else:
                clean(self.worktree.timed_git, kept_between_leases(slot))
                self._check_out(commit)
        except GitError:
            slot.wipe()
            slot.make_folders()
            self._check_out(commit)

    def _check_out(self, commit: str) -> None:
        check_out_with_submodules(self.worktree, commit)

    @contextmanager
    def _moving(self) -> Iterator[None]:
        """Files follow a new `head`. After a crash, half-moved ones must not pass for work."""
        self._slot.update(unsaved=False, spoiled=True)
        yield
        self._check_out(self._slot.state.head)
        self._slot.update(unsaved=bool(self._slot.state.branch), spoiled=False)

    def _publish(self, commit: str, tree: str = "") -> None:
        if self._slot.state.branch:
            refuse_if_checked_out(self._repo, self._slot.state.branch)
            expected = self._slot.state.head if self._on_branch else ""
            if self._update_ref(commit, expected):
                self._join_moved_branch(commit)
                return
        self._slot.update(head=commit)
        self._tree = tree

    def _join_moved_branch(self, ours: str) -> None:
        """Somebody committed to the branch, or deleted it. Neither their work nor ours is lost."""
        (theirs,) = object_ids(self._repo.git, self._ref)
        joined = ours
        if theirs and is_ancestor(self._repo.git, ours, theirs):
            joined = theirs
        elif theirs and not is_ancestor(self._repo.git, theirs, ours):
            tree, _ = self.worktree.merge(ours, theirs)
            joined = self.worktree.commit(tree, "Merge other work on the branch", ours, theirs)
        if complaint := self._update_ref(joined, theirs):
            raise GitteamError(
                f"The work cannot be saved to {self._slot.state.branch}: {complaint}",
                f"It stays in {self._slot.tree} until the task is resumed.",
            )
        with self._moving():
            self._slot.update(head=joined)
            self._tree = ""

    def _update_ref(self, new: str, expected: str) -> str:
        try:
            move_ref(self._repo.git, self._ref, expected, new, "gitteam")
        except GitFailed as error:
            return error.stderr
        self._on_branch = True
        return ""

    def _save_submodules(self, message: str) -> list[str]:
        problems = []
        for name, module in filled_submodules(self.worktree):
            if self._slot.state.branch and module.save_aside(self._ref, message):
                problems.append(
                    f"{name} is a submodule, and changes to it cannot land from here: undo them. "
                    f"They are saved on its branch {self._slot.state.branch}."
                )
        return problems


def refuse_if_checked_out(repo: Repo, branch: str | None) -> None:
    """Moving a branch under a checkout would stage the reverse of the change there."""
    ref, common = f"refs/heads/{branch}", repo.common_dir
    if (common / "reftable").is_dir():
        in_use = is_checked_out(repo.git, ref)
    else:
        heads = (common / "HEAD", *common.glob("worktrees/*/HEAD"))
        in_use = any(head.read_bytes().strip() == os.fsencode(f"ref: {ref}") for head in heads)
    if in_use:
        raise Refused(
            f"{branch} is checked out, so gitteam cannot save work to it.",
            "Run `git switch --detach` there.",
        )
