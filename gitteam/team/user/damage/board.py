"""Damage to the board, to the key that seals it, and to the git files that it rests on."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from gitteam.board.board import Board
from gitteam.board.clone_key import clone_key
from gitteam.board.salvage import Salvage
from gitteam.board.tip import BoardBranch
from gitteam.errors import Damaged
from gitteam.git import integrity
from gitteam.paths import TeamPaths
from gitteam.storage import file_lock
from gitteam.team.user.damage.finding import Backup, Finding, set_aside

_LONGEST_LOCK_SECONDS = 2


def stale_locks(paths: TeamPaths) -> Iterator[Finding]:
    """Find the locks on the team's branches that a killed git left. A live git soon frees one."""
    locks = list((paths.repo.common_dir / paths.board_ref).parent.rglob("*.lock"))
    before = {lock: _identity(lock) for lock in locks}
    if locks:
        time.sleep(_LONGEST_LOCK_SECONDS)
    for lock in locks:
        if before[lock] and before[lock] == _identity(lock):
            yield set_aside(lock, "was left by a git that was killed", "Nothing was lost.")


def corrupt_objects(paths: TeamPaths) -> Iterator[Finding]:
    for file in integrity.corrupt_objects(paths.repo.common_dir):
        yield set_aside(file, "is corrupt", "`git fsck` shows whether your own branches need it.")


def damaged_key(paths: TeamPaths) -> Iterator[Finding]:
    try:
        clone_key(paths.shared)
    except Damaged:
        consequence = (
            "Open tasks need approval again, and `gitteam task release ID` frees a claimed one."
        )
        yield set_aside(paths.shared / "clone.key", "is damaged", consequence)


def damaged_branch(paths: TeamPaths) -> Iterator[Finding]:
    branch = BoardBranch(paths)
    try:
        if deleted := branch.deletion():
            raise deleted
        tip = branch.tip()
        branch.changes(None, tip)
        if tip and not integrity.is_whole(paths.repo.git, tip):
            raise Damaged(f"The board is damaged: git cannot read the history of {branch.name}.")
    except Damaged as error:
        yield Finding(error.problem, partial(_rebuild_board, paths, branch))


def lost_key(paths: TeamPaths) -> Iterator[Finding]:
    board = Board(paths)

    def repair(_: Backup) -> str:
        ids = ", ".join(task.id for task in board.take_over_from_lost_key())
        return f"The claims and approvals of {ids} hold again."

    if board.of_lost_key():
        problem = f"{paths.shared / 'clone.key'} was deleted, so claims and approvals do not hold."
        yield Finding(problem, repair)


def _rebuild_board(paths: TeamPaths, branch: BoardBranch, backup: Backup) -> str:
    with file_lock(branch.lock_file):
        backup.copy_ref(branch.ref)
        backup.copy(branch.tip_file)
        return "\n".join(Salvage(paths).run())


def _identity(file: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = file.stat()
        return status.st_ino, status.st_mtime_ns
    return None
