"""Counts a task's rounds, and says when they are used up. A retry starts again from zero.

A round is one try at a task: a submission, a report, a handoff, or a plan that follows a rejection.
A conflict is nobody's fault, so resolving one is no round. Conflicts have a cap of their own.
"""

from collections.abc import Iterable

from gitteam.board.task import Task
from gitteam.config import Config

MAX_CONFLICTS = 10


def one_more(task: Task) -> int:
    return task.rounds + 1


def after_submission(task: Task, commit: str) -> int:
    """Count a submission, unless it repeats one that nobody sent back, or resolves a conflict."""
    if task.conflicts and task.feedback:
        return max(1, task.rounds)
    if commit == task.submission and not task.feedback:
        return max(1, task.rounds)
    return one_more(task)


def after_asking(task: Task) -> int:
    """Count a plan or question only if the task's last request was rejected."""
    if task.decision and task.decision.granted is False:
        return one_more(task)
    return task.rounds


def left_after(done: Iterable[Task], config: Config) -> int:
    """Count the rounds that remain for tasks that share one cap. Each has used at least one."""
    return config.max_rounds - sum(max(task.rounds, 1) for task in done)


def why_capped(task: Task, config: Config, *, is_conflict: bool) -> str:
    """Say why a task that is sent back once more has to park, if it does."""
    if is_conflict and task.conflicts >= MAX_CONFLICTS:
        return f"It still conflicts after {MAX_CONFLICTS} resolutions in a row."
    if not is_conflict and used_up(task.rounds, config):
        return f"It came back {task.rounds} times, the cap (`max_rounds`)."
    return ""


def used_up(rounds: int, config: Config) -> bool:
    return rounds >= config.max_rounds
