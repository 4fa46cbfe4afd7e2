"""Damage to the work of tasks: their branches, submitted commits and workspaces."""

import os
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.errors import Damaged
from gitteam.git import integrity
from gitteam.paths import TeamPaths
from gitteam.team.lifecycle import landing
from gitteam.team.user.damage.finding import Backup, DamageFinding
from gitteam.workspace.files.slots import Slots
from gitteam.workspace.history import refuse_if_checked_out
from gitteam.workspace.recovery import check_branch, restore_slot

_WHAT_FOLLOWS = "The next run saves the files again if their workspace is still there."


def damaged_branches(paths: TeamPaths) -> Iterator[DamageFinding]:
    repo = paths.repo
    for task in Board(paths).tasks().values():
        branch = paths.task_branch(task.id)
        ref = f"refs/heads/{branch}"
        logged = integrity.logged_ids(repo.common_dir, ref) if task.attempt else []
        if not (logged or (task.attempt and not task.finished)):
            continue
        try:
            check_branch(repo, branch, task.base)
            if logged and not repo.branch_tip(branch):  # git deletes the log with the branch.
                raise Damaged(f"The branch {branch} is damaged: its file is gone.")
        except Damaged as error:
            yield DamageFinding(error.problem, partial(_restore_branch, paths, task, logged))


def damaged_submissions(paths: TeamPaths) -> Iterator[DamageFinding]:
    board = Board(paths)
    for task in board.tasks().values():
        if task.finished or not task.submission or task.clone != board.clone_id:
            continue
        if not integrity.is_whole(paths.repo.git, task.submission, task.base):
            problem = f"The commit that task {task.id} submitted is damaged."
            yield DamageFinding(problem, partial(_drop_submission, board, task))


def damaged_workspaces(paths: TeamPaths) -> Iterator[DamageFinding]:
    for slots in Slots.everywhere(paths):
        for folder in slots.unreadable():
            yield DamageFinding(
                f"{folder / 'state.json'} is damaged.", partial(_rename_slot, folder)
            )
        for folder, state in slots.states().items():
            if state.branch and state.unsaved and not integrity.is_whole_index(folder / "index"):
                repair = partial(_rebuild_index, paths, slots, folder, state.branch)
                yield DamageFinding(f"{folder / 'index'} is damaged.", repair)


def _restore_branch(paths: TeamPaths, task: Task, logged: list[str], backup: Backup) -> str:
    repo, branch = paths.repo, paths.task_branch(task.id)
    ref, tip = f"refs/heads/{branch}", repo.branch_tip(branch)
    commits = [*filter(None, [tip]), *logged, *filter(None, [task.submission])]
    whole = next((each for each in commits if integrity.is_whole(repo.git, each, task.base)), None)
    nothing_lost = bool(whole) and whole == commits[0]
    if not nothing_lost:
        refuse_if_checked_out(repo, branch)
    backup.copy_ref(ref)
    integrity.replace_ref(repo.git, repo.common_dir, ref, whole)
    if nothing_lost:
        result = "It is back at its last commit. Nothing was lost."
    elif whole:
        result = f"It is back at {whole[:12]}, and its later commits are lost. {_WHAT_FOLLOWS}"
    else:
        result = f"It is deleted, as none of its commits can be read. {_WHAT_FOLLOWS}"
    return result + _retry_hint(task)


def _drop_submission(board: Board, task: Task, _: Backup) -> str:
    landing.drop_submission(board, task)
    return f"The task no longer refers to {task.submission}, and has to be submitted again."


def _retry_hint(task: Task) -> str:
    return f" `gitteam task retry {task.id}` carries on." if task.status == "parked" else ""


def _rename_slot(folder: Path, _: Backup) -> str:
    kept = folder.rename(folder.with_name(f"damaged-{folder.name}-{os.urandom(2).hex()}"))
    return f"Its files are now in {kept / 'tree'}. Take what you need, and delete that folder."


def _rebuild_index(paths: TeamPaths, slots: Slots, folder: Path, branch: str, _: Backup) -> str:
    with closing(slots.lock(folder, branch)) as slot:
        restore_slot(paths.repo, slot)
    return "It is made again from the task's last commit. Nothing was lost."
