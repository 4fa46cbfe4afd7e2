"""Checks out a slot's worktree, commits its changes and merges into it. All calls block."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import PurePosixPath

from gitteam.errors import GitteamError, Refused
from gitteam.git.command import GitError, GitFailed
from gitteam.git.history import is_ancestor, merge_base
from gitteam.git.index import clean, entry_path, write_tree
from gitteam.git.object_reader import known_id
from gitteam.git.objects import read_blob
from gitteam.git.refs import move_ref, tree_of
from gitteam.git.repo import Repo
from gitteam.git.worktrees import is_checked_out
from gitteam.workspace.base import Lease, Snapshot, WorkspaceLost
from gitteam.workspace.environment.detect import LOCK_FILES
from gitteam.workspace.files.disk_cap import why_not_saved
from gitteam.workspace.files.size import is_large
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.worktree import Worktree

_UNFINISHED_MESSAGE = "Save unfinished work"


class WorktreeHistory:
    def __init__(self, repo: Repo, slot: Slot) -> None:
        self._repo = repo
        self._slot = slot
        self._worktree = Worktree(repo, slot.tree, slot.index)
        self._branch = slot.state.branch
        self._ref = f"refs/heads/{self._branch}"
        self._branch_exists = True
        self._head_tree = ""
        """This is empty while the index may be ahead of `head`, as after a crash."""
        self._changed_between = lru_cache(maxsize=1)(self._worktree.changed)

    def begin(self, lease: Lease) -> None:
        """Resume the work on the lease's branch, or else check out the lease's commit."""
        slot, base = self._slot, lease.base or lease.commit
        if not lease.branch:
            self._start_clean(lease.commit)
            slot.update(head=lease.commit, base=base)
            return
        refuse_if_checked_out(self._repo, self._branch)
        tip = known_id(self._repo.git, self._ref)
        self._branch_exists = bool(tip)
        if slot.state.unsaved and slot.tree.is_dir():
            slot.make_folders()
            if tip and tip != slot.state.head and not why_not_saved(slot):
                self.save(_UNFINISHED_MESSAGE)
                self._advance_head(slot.state.head)
            return
        slot.update(unsaved=False)
        if not tip:
            self._start_clean(lease.commit)
        elif tip != slot.state.head or slot.state.spoiled or not slot.tree.is_dir():
            self._start_clean(tip)
            base = merge_base(self._repo.git, tip, base) or base
        else:
            base = slot.state.base
        self._head_tree = tree_of(self._repo.git, tip or lease.commit)
        slot.update(head=tip or lease.commit, base=base, unsaved=True)

    def save(self, message: str) -> list[str]:
        """Commit any changes, and return the problems that prevent submitting them."""
        state = self._slot.state
        if self._branch and not state.unsaved:
            raise WorkspaceLost(f"A merge was cut short. The work is saved on {self._branch}.")
        if problem := why_not_saved(self._slot):
            return [problem]
        known_tree, self._head_tree = self._head_tree, ""
        staged, unstorable = self._worktree.stage(self._slot.excluded_paths(), state.base)
        tree = write_tree(self._worktree.git) if staged or not known_tree else known_tree
        if tree == (known_tree or tree_of(self._repo.git, state.head)):
            self._head_tree = tree
        else:
            self._advance_head(self._worktree.commit(tree, message, state.head), tree)
            self._forget_resolved_conflicts()
        problems = [f"git cannot store {name}: make it a readable file." for name in unstorable]
        for name, module in self._worktree.submodules():
            if self._branch and module.save_to_ref(self._ref, message):
                problems.append(
                    f"{name} is a submodule, and changes to it cannot land from here: undo them. "
                    f"They are saved on its branch {self._branch}."
                )
        return problems

    def snapshot(self, message: str) -> Snapshot:
        problems = self.save(message)
        self._forget_resolved_conflicts()
        changed = self.changed()
        for name in self._worktree.with_conflict_markers(changed):
            problems.append(f"{name} has conflict markers.")
        for folder in self._worktree.nested_repositories(changed):
            problems.append(f"{folder} is a nested git repository: remove {folder}/.git.")
        for why in self._worktree.unsafe_line_endings(self._slot.state.base, changed):
            problems.append(f"In {why}, and core.safecrlf forbids that: convert its line endings.")
        return Snapshot(commit=self._slot.state.head, changed=changed, problems=tuple(problems))

    def changed(self) -> tuple[str, ...]:
        """List the paths that the saved work changes."""
        return self._changed_between(self._slot.state.base, self._slot.state.head)

    def merge(self, commit: str, can_relock: bool) -> list[str]:
        self.save("Save work before a merge")
        if self._is_over_cap:
            return []  # A checkout would overwrite the work. The gate asks for the merge again.
        head = self._slot.state.head
        if is_ancestor(self._repo.git, commit, head):
            return self._worktree.with_conflict_markers(self.changed())
        merge_commit, merged = self._worktree.merge(head, commit, "Merge the target")
        refuse_if_checked_out(self._repo, self._branch)
        locks = [name for name in merged.conflicts if PurePosixPath(name).name in LOCK_FILES]
        locks = locks if can_relock else []
        unmerged = [entry for entry in merged.unmerged if entry_path(entry) not in locks]
        with self._checking_out_new_head():
            self._advance_head(merge_commit, merged.tree)
            self._slot.update(base=commit, unmerged=unmerged)
        if not locks:
            return merged.conflicts
        # Keep the target's pinned versions. The package manager then adds what this work needs.
        self._slot.update(relock=locks)
        for name in locks:
            with suppress(GitFailed):  # The target deleted the file.
                if theirs := read_blob(self._repo.git, f"{commit}:{name}"):
                    self._slot.files.write(name, theirs)
        return [name for name in merged.conflicts if name not in locks]

    def replace_files(self, tree: str | None, keep: Iterable[str]) -> None:
        """Save the work, delete all but `keep`, and check out `head` anew, or else `tree`.

        After a `tree`, nothing can be saved until `restore_files` is called.
        """
        if self._branch:
            problems = self.save("Save work before set-up")
            if self._is_over_cap:
                raise GitteamError("Set-up cannot run.", " ".join(problems))
        self._slot.update(unsaved=False, spoiled=True)
        self._slot.index.unlink(missing_ok=True)
        clean(self._worktree.timed_git, keep)
        if tree:
            self._worktree.check_out(tree)
        else:
            self.restore_files()

    def restore_files(self) -> None:
        with self._checking_out_new_head():
            pass

    def end(self, *, touched: bool = True) -> None:
        """Save any unsaved work, so that the slot can be reused."""
        if self._slot.state.unsaved:
            if touched or not self._head_tree:
                self.save(_UNFINISHED_MESSAGE)
            if self._is_over_cap:
                return  # The work stays in the worktree until the task is resumed.
            has_nested = bool(self._worktree.nested_repositories(self.changed()))
            self._slot.update(unsaved=False, spoiled=self._slot.state.spoiled or has_nested)
        elif self._is_over_cap:
            self._slot.wipe()

    @property
    def _is_over_cap(self) -> bool:
        return bool(self._slot.state.over_cap_since_ns)

    def _forget_resolved_conflicts(self) -> None:
        """A saved file without markers is resolved, whether or not `git add` was run on it."""
        entries = self._slot.state.unmerged
        still_open = self._worktree.with_conflict_markers(set(map(entry_path, entries)))
        self._slot.update(unmerged=[each for each in entries if entry_path(each) in still_open])

    def _start_clean(self, commit: str) -> None:
        slot = self._slot
        untouched_at = slot.state.untouched_at if slot.state.made_by == os.getpid() else ""
        slot.update(head="", left_out=[], untouched_at="", unmerged=[])
        if slot.state.spoiled or self._is_over_cap:
            slot.wipe()
        slot.make_folders()
        is_new = not slot.index.exists()
        try:
            if not untouched_at:
                build_cache = ["target"] if (slot.tree / "Cargo.toml").exists() else []
                clean(self._worktree.timed_git, keep=slot.state.setup_outputs + build_cache)
            self._worktree.check_out(commit, untouched_at)
        except GitError:
            slot.wipe()
            slot.make_folders()
            self._worktree.check_out(commit)
        if is_new and is_large(slot.index) and slot.state.purpose in ("task", "ci"):
            self._worktree.make_index_newer_than_files()  # Rereading costs as much as a checkout.
        elif self._branch:
            self._worktree.protect_untouched_files(commit)

    @contextmanager
    def _checking_out_new_head(self) -> Iterator[None]:
        """Check out the `head` that the block sets."""
        # After a crash, a half-finished checkout must not be committed as if it were work.
        self._slot.update(unsaved=False, spoiled=True)
        yield
        self._worktree.check_out(self._slot.state.head)
        self._worktree.protect_untouched_files(self._slot.state.head)
        self._slot.update(unsaved=bool(self._branch), spoiled=False)

    def _advance_head(self, commit: str, tree: str = "") -> None:
        if self._branch:
            refuse_if_checked_out(self._repo, self._branch)
            try:
                self._move_branch(self._slot.state.head if self._branch_exists else "", commit)
            except GitFailed:
                self._merge_moved_branch(commit)
                return
        self._slot.update(head=commit)
        self._head_tree = tree

    def _merge_moved_branch(self, ours: str) -> None:
        """Keep both sides' work after somebody else committed to the branch or deleted it."""
        theirs = known_id(self._repo.git, self._ref)
        merged = ours
        if theirs and is_ancestor(self._repo.git, ours, theirs):
            merged = theirs
        elif theirs and not is_ancestor(self._repo.git, theirs, ours):
            merged, _ = self._worktree.merge(ours, theirs, "Merge other work on the branch")
        try:
            self._move_branch(theirs, merged)
        except GitFailed as error:
            raise GitteamError(
                f"The work cannot be saved to {self._branch}: {error.stderr}",
                f"It stays in {self._slot.tree} until the task is resumed.",
            ) from None
        with self._checking_out_new_head():
            self._slot.update(head=merged)
            self._head_tree = ""

    def _move_branch(self, old: str, new: str) -> None:
        move_ref(self._repo.git, self._ref, old, new, "gitteam")
        self._branch_exists = True


def refuse_if_checked_out(repo: Repo, branch: str | None) -> None:
    """Refuse to move a checked-out branch: that would stage the reverse of the change there."""
    if is_checked_out(repo.git, f"refs/heads/{branch}"):
        raise Refused(
            f"{branch} is checked out, so gitteam cannot save work to it.",
            "Run `git switch --detach` there.",
        )
