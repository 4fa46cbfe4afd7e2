"""One fast-forward of a checkout, from preparing it to cleaning up.

1. git writes the new files and the new index into a scratch folder. The checkout is untouched.
2. The index is locked, a journal says what will be exchanged, and then the files are.
3. The caller moves the branch. That is the moment at which the change lands.
4. `settle` looks at HEAD, and either installs the new index or puts the old files back.

Step 4 needs only what is on disk, so it is also the repair after a failure or a crash at any point.
"""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from gitteam.errors import GitteamError
from gitteam.gate.landers.checkout import plan
from gitteam.gate.landers.checkout.failed_merge import forget_failed_merge
from gitteam.gate.landers.checkout.index_lock import index_lock_is_ours, lock_index, unlock_index
from gitteam.gate.landers.checkout.swap import (
    Swap,
    SwapPlan,
    fingerprint,
    fingerprint_in,
    folders_of,
)
from gitteam.gate.landers.checkout.users_git import CHANGING, wait_for_commands, wait_while
from gitteam.git import fast_forward
from gitteam.git.command import Git, GitFailed
from gitteam.git.repo import Repo
from gitteam.git.worktrees import switch_files
from gitteam.storage import check_version, sync_path, write_json

SCRATCH_NAME = "gitteam-landing"
_VERSION = 1
_GIT_SECONDS = 900
_BRIEF_SECONDS = 1


class HeadMoved(Exception):
    """The checkout is no longer on the target, or the target is at another commit."""


class CheckoutBusy(Exception):
    """A git command of the user's got in between, so the landing starts again."""


@dataclass(frozen=True, kw_only=True)
class Journal:
    target: str
    commit: str
    old_index: str
    """The fingerprint of the index file."""
    old_entries: dict[str, str]
    deleted: list[str]
    swap: SwapPlan


@dataclass(frozen=True)
class CheckoutUpdate:
    repo: Repo
    root: Path
    git_dir: Path
    scratch: Path

    @classmethod
    def new(cls, repo: Repo, root: Path, git_dir: Path) -> "CheckoutUpdate":
        # A git process that outlives a killed gitteam must not write into a later landing.
        return cls(repo, root, git_dir, git_dir / f"{SCRATCH_NAME}-{os.urandom(4).hex()}")

    def swap_files(self, target: str, parent: str, commit: str, lock_early: bool) -> None:
        """Lock the index, and put `commit`'s files in place. Call `settle` next, in any case.

        Unless `lock_early`, the user's git can go on while the files are being prepared.
        """
        (self.scratch / "new").mkdir(parents=True)
        if lock_early:
            self._lock()
        journal = self._prepare(target, parent, commit)
        if not lock_early:
            self._lock()
        if self._user_changed_index(journal):
            raise CheckoutBusy
        write_json(self._journal_file, {"version": _VERSION, **asdict(journal)})
        sync_path(self.git_dir)
        Swap(self.root, self.scratch, journal.swap).apply()
        written = journal.old_entries.keys() - journal.deleted
        fast_forward.refresh_index(self._with_new_index(self.repo.tree_git_for(commit)), written)
        sync_path(self._new_index)

    def settle(self, *, git_was_killed: bool = False) -> None:
        """Make the files and the index agree with HEAD, and unlock. This can be repeated."""
        if journal := self._read_journal():
            if not index_lock_is_ours(self.git_dir):  # The user removed it after a crash.
                lock_index(self.git_dir, self.scratch)
            elif git_was_killed:
                self._remove_ref_locks(journal)
            # `git switch -c` needs no lock on the index, so it may be about to change HEAD.
            wait_for_commands([self.root], CHANGING, _BRIEF_SECONDS)
            if fast_forward.head_contains(self.repo.git.at(self.root), journal.commit):
                self._finish(journal)
            else:
                self._undo(journal)
            self._journal_file.unlink()
            sync_path(self.scratch)
            # A command that has read the old state must find the index still locked.
            wait_for_commands([self.root], CHANGING, _BRIEF_SECONDS)
        if index_lock_is_ours(self.git_dir):
            forget_failed_merge(self.repo.git.at(self.root), self.git_dir)
        unlock_index(self.git_dir)
        sync_path(self.git_dir)
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _lock(self) -> None:
        try:
            lock_index(self.git_dir, self.scratch)
        except FileExistsError:
            raise CheckoutBusy from None
        if wait_for_commands([self.root], CHANGING, _BRIEF_SECONDS):
            raise CheckoutBusy

    def _prepare(self, target: str, parent: str, commit: str) -> Journal:
        git = self._with_new_index(self.repo.tree_git_for(parent))
        self._copy_index()
        old_index = fingerprint(self._new_index)
        changes = fast_forward.changed_entries(self.repo.git, parent, commit)
        # Read before git compares them, so that any later edit changes a fingerprint.
        old_files = plan.old_files(self.root, changes)
        status = fast_forward.checkout_status(git.with_env(GIT_OPTIONAL_LOCKS="1"), changes)
        if (status.branch, status.commit) != (target, parent):
            raise HeadMoved
        changes = plan.unapplied(changes, status.edits)
        old_files = {name: found for name, found in old_files.items() if name in changes}
        plan.check_room(self.root, changes, old_files)
        plan.check_writable(self.root, changes)
        # Only this finds edits that the user has told `git status` to overlook.
        fast_forward.check_switch_files(git, parent, commit)
        self._write_new_files(parent, commit, changes)
        return Journal(
            target=target,
            commit=commit,
            old_index=old_index,
            old_entries={name: change.old for name, change in changes.items()},
            deleted=[name for name, change in changes.items() if not change.new],
            swap=plan.plan_swap(self.root, self.scratch, changes, old_files),
        )

    def _write_new_files(self, parent: str, commit: str, changes: plan.Changes) -> None:
        """Have git switch an empty folder, which it does by writing just the files that change."""
        folder = self.scratch / "new"
        copies = self._copy_attributes(changes)
        git = self._with_new_index(self.repo.tree_git_for(commit)).at(folder)
        before = self._new_index.stat()
        try:
            switch_files(git.with_env(GIT_WORK_TREE=str(folder)), parent, commit)
        except GitFailed:
            plan.check_free_space(self.scratch, self.root)
            raise
        # git rereads a file that is as new as the index. It could not do that in the empty folder.
        os.utime(self._new_index, ns=(before.st_atime_ns, before.st_mtime_ns))
        for copy in copies:
            copy.unlink(missing_ok=True)

    def _copy_attributes(self, changes: plan.Changes) -> list[Path]:
        """Copy the `.gitattributes` files that apply, since git also obeys untracked ones."""
        written = (name for name, change in changes.items() if change.new)
        folders = {folder for name in written for folder in folders_of(name)}
        copies = []
        for name in {".gitattributes", *(f"{folder}/.gitattributes" for folder in folders)}:
            if name not in changes and fingerprint_in(self.root, name).startswith("file"):
                copies.append(self.scratch / "new" / name)
                copies[-1].parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.root / name, copies[-1])
        return copies

    def _finish(self, journal: Journal) -> None:
        if self._user_changed_index(journal):
            self._copy_index()
            untouched = journal.old_entries.keys() - self._staged_since(journal)
            fast_forward.reset_index_entries(self._with_new_index(self.repo.tree_git), untouched)
            sync_path(self._new_index)
        self._new_index.replace(self._index)
        sync_path(self.git_dir)
        Swap(self.root, self.scratch, journal.swap).finish(journal.deleted)

    def _undo(self, journal: Journal) -> None:
        leave = self._staged_since(journal) if self._user_changed_index(journal) else set()
        Swap(self.root, self.scratch, journal.swap).undo(leave)

    def _user_changed_index(self, journal: Journal) -> bool:
        return fingerprint(self._index) != journal.old_index

    def _staged_since(self, journal: Journal) -> set[str]:
        """List the landing's paths that the index no longer has as it had them."""
        entries = fast_forward.index_entries(self.repo.git.at(self.root))
        return {name for name, old in journal.old_entries.items() if entries.get(name, "") != old}

    def _remove_ref_locks(self, journal: Journal) -> None:
        """Remove the locks that git held when it was killed while moving the branch."""
        began = self._journal_file.stat().st_mtime_ns
        for lock in ref_locks(self.repo, self.git_dir, journal.target):
            with suppress(FileNotFoundError):
                found = lock.stat()
                if found.st_mtime_ns >= began and lock.read_text().strip() in ("", journal.commit):
                    wait_while(lock.exists, _BRIEF_SECONDS)  # A living git is done by then.
                    if lock.stat().st_ctime_ns == found.st_ctime_ns:
                        lock.unlink()

    def _copy_index(self) -> None:
        shutil.copy2(self._index, self._new_index)

    def _with_new_index(self, git: Git) -> Git:
        git = git.with_env(
            GIT_DIR=str(self.git_dir),
            GIT_WORK_TREE=str(self.root),
            GIT_INDEX_FILE=str(self._new_index),
        )
        return git.at(self.root).with_timeout(_GIT_SECONDS)

    def _read_journal(self) -> Journal | None:
        try:
            record = json.loads(self._journal_file.read_bytes())
            check_version(record.pop("version"), _VERSION, str(self._journal_file))
            return Journal(**{**record, "swap": SwapPlan(**record["swap"])})
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, KeyError, AttributeError):
            raise GitteamError(
                f"A landing in {self.root} was cut short, and {self._journal_file} is damaged.",
                f"Delete {self.scratch} and {self._index}.lock. Then look at `git status`, and "
                "use `git restore` on the changes that are not yours.",
            ) from None

    @property
    def _index(self) -> Path:
        return self.git_dir / "index"

    @property
    def _new_index(self) -> Path:
        return self.scratch / "index"

    @property
    def _journal_file(self) -> Path:
        return self.scratch / "journal.json"


def ref_locks(repo: Repo, git_dir: Path, branch: str) -> list[Path]:
    """List the lock files that git needs to move `branch` from the worktree with `git_dir`."""
    return [
        repo.common_dir / f"refs/heads/{branch}.lock",
        git_dir / "HEAD.lock",
        *(folder / "reftable/tables.list.lock" for folder in {repo.common_dir, git_dir}),
    ]
