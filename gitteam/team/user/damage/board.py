"""Damage to the board, and to the key that seals its approvals."""

from collections.abc import Iterator
from functools import partial

from gitteam.board.board import Board
from gitteam.board.clone_key import clone_key
from gitteam.board.salvage import Salvage
from gitteam.board.tip import BoardBranch
from gitteam.errors import Damaged
from gitteam.git import integrity
from gitteam.paths import TeamPaths
from gitteam.storage import file_lock
from gitteam.team.user.damage.finding import Backup, DamageFinding, set_aside


def damaged_key(paths: TeamPaths) -> Iterator[DamageFinding]:
    try:
        clone_key(paths.shared)
    except Damaged:
        consequence = (
            "Open tasks need approval again, and `gitteam task release ID` frees a claimed one."
        )
        yield set_aside(paths.shared / "clone.key", "is damaged", consequence)


def damaged_branch(paths: TeamPaths) -> Iterator[DamageFinding]:
    branch = BoardBranch(paths)
    try:
        if deleted := branch.deletion():
            raise deleted
        tip = branch.tip()
        branch.changes(None, tip)
        if tip and not integrity.is_whole(paths.repo.git, tip):
            raise Damaged(f"The board is damaged: git cannot read the history of {branch.name}.")
    except Damaged as error:
        yield DamageFinding(error.problem, partial(_rebuild_board, paths, branch))


def lost_key(paths: TeamPaths) -> Iterator[DamageFinding]:
    board = Board(paths)

    def repair(_: Backup) -> str:
        ids = ", ".join(task.id for task in board.take_over_from_lost_key())
        return f"The claims and approvals of {ids} hold again."

    if board.of_lost_key():
        problem = f"{paths.shared / 'clone.key'} was deleted, so claims and approvals do not hold."
        yield DamageFinding(problem, repair)


def _rebuild_board(paths: TeamPaths, branch: BoardBranch, backup: Backup) -> str:
    with file_lock(branch.lock_file):
        backup.copy_ref(branch.ref)
        backup.copy(branch.tip_file)
        return "\n".join(Salvage(paths).run())
