"""Approving or rejecting the lead's plan, and replying to what a task asked."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from gitteam.board.board import Board
from gitteam.board.remarks import Remark
from gitteam.board.task import Decision, Task
from gitteam.config import LEAD, USER
from gitteam.errors import Refused
from gitteam.team.lifecycle.tasks import cancel

CHANGE_REJECTED = "The person rejected this change."


def approve_plan(board: Board, shown: Iterable[Task]) -> list[Task]:
    """Approve the tasks that the person was shown, except any that were edited since."""
    return board.approve([task for task in shown if not task.approved], by=USER)


def reject_plan(board: Board, shown: Iterable[Task], planned_since: float) -> list[Task]:
    """Cancel the shown tasks that the lead has just planned. Imported tasks stay unapproved."""
    proposed = (board.get(task.id) for task in shown if not task.approved)
    planned = [
        task.id
        for task in proposed
        if task.created_by == LEAD and task.created >= planned_since and not task.finished
    ]
    return cancel(board, planned, USER, "The plan was rejected.")


def rejection_mail(feedback: str) -> str:
    """Word the mail that rejects a plan with feedback. The lead then changes the tasks itself."""
    return f"I reject the plan. Edit, cancel or add tasks to answer this:\n{feedback}"


def decide(
    board: Board, task_id: str, kinds: Collection[str], granted: bool, reply: str, by: str
) -> Task:
    """Reply to a task's question, plan or held change, provided that it is one of `kinds`.

    A task that was parked while it waited for the reply becomes pending again.
    """
    task = board.get(task_id)
    asked = task.decision
    if asked is None or not task.awaits_decision or task.finished:
        raise Refused(f"Task {task.id} waits for no decision.", "`gitteam status` shows what does.")
    if asked.kind not in kinds:
        command = "answer" if asked.kind == "question" else "approve"
        raise Refused(
            f"Task {task.id} waits on a {asked.kind}.", f"Use `gitteam {command} {task.id}`."
        )
    return board.apply(
        task.id,
        "retry" if task.status == "parked" else "edit",
        by=by,
        check=lambda now: now.decision == asked,
        remarks=_as_remarks(asked, granted, reply) if by == USER else [],
        decision=replace(asked, granted=granted, reply=reply),
        plan_first=task.plan_first and not (asked.kind == "plan" and granted),
    )


def _as_remarks(asked: Decision, granted: bool, reply: str) -> list[Remark]:
    if asked.kind == "question":
        return [Remark(kind="answer", text=reply, about=asked.text)]
    if asked.kind == "change" and not reply.strip():
        return []  # A bare yes or no adds nothing that would call for a new review.
    plan = asked.text if asked.kind == "plan" else ""
    return [Remark(kind="approval" if granted else "rejection", text=reply, about=plan)]
