"""The reasons for which a landing waits for the user's checkout, each with its cause and remedy."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from gitteam.gate.base import Held
from gitteam.gate.landers.checkout.repair import git_dirs
from gitteam.gate.landers.checkout.stash_hint import with_stash_command
from gitteam.gate.landers.checkout.update import SCRATCH_NAME, ref_locks
from gitteam.gate.landers.checkout.users_git import (
    CHANGING,
    SWITCHING,
    running_commands,
    wait_for_commands,
    wait_while,
)
from gitteam.gate.prechecks import format_paths
from gitteam.git.command import Git
from gitteam.git.repo import Repo
from gitteam.git.worktrees import status

_COMMAND_SECONDS = 5
# A large switch takes long, but unlike a commit with an open editor it ends by itself.
_SWITCH_SECONDS = 30
# Not every command can be seen: an editor may use a git library.
_LOCK_SECONDS = 10
_MAX_FILES_WATCHED = 100
_OPERATION_MARKERS = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "`git am`",
    "rebase-merge": "rebase",
}


def wait_for_checkout(repo: Repo, target: str, root: Path, git_dir: Path) -> Held | None:
    """Wait a little for the user's git in the checkout of the target, and say if it is not done."""
    locks = [git_dir / "index.lock", *ref_locks(repo, git_dir, target)]
    if held := _wait_for_git([root], CHANGING, locks) or _for_rebase(repo, target):
        return held
    for name, operation in _OPERATION_MARKERS.items():
        if (marker := git_dir / name).exists():
            text = f"Finish or abort the {operation} in {root}."
            return Held("checkout", text, lasts=marker.exists)
    return None


def wait_for_switches(repo: Repo, target: str, folders: Collection[Path]) -> Held | None:
    """Do the same if no worktree is on the target, since any may be about to switch to it."""
    locks = [git_dir / "index.lock" for git_dir in git_dirs(repo)]
    locks += ref_locks(repo, repo.common_dir, target)
    return _wait_for_git(folders, SWITCHING, locks) or _for_rebase(repo, target)


def for_files(git: Git, files: list[str]) -> Held:
    watched = files[:_MAX_FILES_WATCHED]
    before = status(git, watched)
    text = (
        f"Landing would overwrite your changes in {git.cwd}: {format_paths(files)}. "
        "Commit, stash or move them."
    )
    return Held(
        "checkout",
        with_stash_command(text, git.cwd, files),
        # The first line of a status is the branch.
        lasts=lambda: len(before) > 1 and status(git, watched) == before,
    )


def for_read_only_folder(folder: Path) -> Held:
    text = f"Landing has to change files in {folder}, which is read-only. Make it writable."
    return Held("checkout", text, lasts=lambda: folder.is_dir() and not os.access(folder, os.W_OK))


def for_failure(target: str, error: Exception) -> Held:
    # Each new text is recorded on the board, so it must not differ from one attempt to the next.
    cause = re.sub(rf"{SCRATCH_NAME}-\w+", SCRATCH_NAME, str(error))
    return Held("checkout", f"gitteam cannot move {target}, and will try again: {cause}")


def _wait_for_git(
    folders: Collection[Path], names: Collection[str], locks: list[Path]
) -> Held | None:
    def running() -> str:
        return min(running_commands(folders, names).values(), default="")

    def taken_lock() -> Path | None:
        return next(filter(Path.exists, locks), None)

    if running():
        wait_for_commands(folders, ("switch", "checkout"), _SWITCH_SECONDS)
        if command := wait_while(running, _COMMAND_SECONDS):
            text = f"{command}. The change lands when that has ended."
            return Held("checkout", text, lasts=lambda: bool(running()))
    if lock := wait_while(taken_lock, _LOCK_SECONDS):
        text = f"{lock} exists. If no git command is running, remove it."
        return Held("checkout", text, lasts=lock.exists)
    return None


def _for_rebase(repo: Repo, target: str) -> Held | None:
    """Detect a rebase: it detaches HEAD, and would fail at its end if the target had moved."""

    def is_being_rebased() -> bool:
        return any(
            os.fsencode(f"refs/heads/{target}") in record.read_bytes().splitlines()
            for git_dir in git_dirs(repo)
            for name in ("head-name", "update-refs")
            for record in git_dir.glob(f"rebase-*/{name}")
        )

    text = f"{target} is being rebased. Finish or abort the rebase."
    return Held("checkout", text, lasts=is_being_rebased) if is_being_rebased() else None
