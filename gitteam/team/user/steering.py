"""How a person steers a team: by writing to its board and its mailbox, and nothing else."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.config import LEAD, USER, load_config
from gitteam.errors import GitteamError, Refused
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import RUN, Message
from gitteam.paths import TeamPaths
from gitteam.roles.library import load_roles
from gitteam.team.state.roster import role_of
from gitteam.team.state.run_info import RunInfo, active_run, last_run

__all__ = [
    "RunInfo",
    "Steering",
    "apply_plan_decision",
    "is_elsewhere",
    "proposable",
    "record_decision",
    "rejection",
]


class Steering:
    def __init__(self, paths: TeamPaths) -> None:
        self.paths = paths
        self.board = Board(paths)

    @cached_property
    def mailbox(self) -> Mailbox:
        return Mailbox(self.paths, load_config(self.paths.repo.root).members)

    def active_run(self) -> RunInfo | None:
        return active_run(self.paths)

    def say(self, to: str, text: str) -> Message:
        return self.mailbox.send(USER, to, text)

    def decide_plan(self, approve: bool, feedback: str = "") -> None:
        """Rejecting with feedback has the lead plan again; without, the plan is dropped."""
        run = self.active_run()
        if run and run.starting:
            raise Refused("The run is still starting.", "Decide once it has shown its plan.")
        if run:
            self._control("plan", feedback, approve=approve)
        elif feedback and not approve:
            self.mailbox.send(USER, LEAD, rejection(feedback), kind="plan")
        elif not apply_plan_decision(
            self.board, approve, proposable(self.board, self.board.tasks())
        ):
            raise Refused("No plan waits for a decision.", "Make one with `gitteam plan GOAL`.")

    def decide(self, task_id: str, granted: bool, reply: str = "") -> Task:
        """Approve or reject a held change, or a teammate's plan."""
        return record_decision(self.board, task_id, ("change", "plan"), granted, reply, by=USER)

    def answer(self, task_id: str, text: str) -> Task:
        return record_decision(self.board, task_id, ("question",), True, text, by=USER)

    def pause(self) -> None:
        self._control("pause")

    def resume(self) -> None:
        self._control("resume")

    def stop(self) -> None:
        self._control("stop")

    def set_budget(self, usd: float) -> None:
        if not 0 < usd < math.inf:
            raise GitteamError(f"A budget cannot be {usd}.", "Give a number of dollars above 0.")
        self._control("budget", usd=usd)

    def add_teammate(self, role: str | None = None) -> None:
        self._control("add_teammate", role=role and load_roles(self.paths.repo.root).get(role).name)

    def interrupt(self, member: str, text: str = "") -> None:
        self._control("interrupt", text, member=self._known(member, LEAD))

    def shutdown(self, member: str, force: bool = False) -> None:
        self._control("shutdown", member=self._known(member), force=force)

    def assign(self, task_id: str, member_or_role: str) -> Task:
        """Work under way moves with the task; another role starts a fresh conversation."""
        task = self.board.get(task_id)
        if member_or_role in self._teammates():
            assignee, role = member_or_role, role_of(member_or_role)
        else:
            assignee, role = None, load_roles(self.paths.repo.root).get(member_or_role).name
        changes: dict[str, Any] = {"assignee": assignee, "role": role}
        if task.owner and role_of(task.owner) != role:
            changes["conversation"] = task.conversation + 1
        under_way = task.status == "in_progress" and task.claimed_by == "run"
        return self.board.apply(
            task.id, "release" if under_way else "edit", by=USER, attempt=task.attempt, **changes
        )

    def _teammates(self) -> list[str]:
        return [name for name in self.mailbox.members() if name not in (LEAD, USER)]

    def _known(self, member: str, *also: str) -> str:
        names = [*also, *self._teammates()]
        if member not in names:
            raise GitteamError(
                f"There is no teammate `{member}`.", f"Name one of {', '.join(names)}."
            )
        return member

    def _control(self, kind: str, text: str = "", **payload: Any) -> None:
        if not self.active_run():
            raise Refused(
                f"Team `{self.paths.team}` is not running.", "Start it with `gitteam run`."
            )
        self.mailbox.send(USER, RUN, text or kind, kind=kind, payload={**payload, "text": text})


def rejection(feedback: str) -> str:
    return f"I reject the plan. Edit, cancel or add tasks to answer this:\n{feedback}"


def proposable(board: Board, tasks: Mapping[str, Task]) -> list[Task]:
    """The unfinished tasks that this clone could work on."""
    return [task for task in tasks.values() if not task.finished and not is_elsewhere(task, board)]


def is_elsewhere(task: Task, board: Board) -> bool:
    return task.status in ("in_progress", "in_review") and task.clone != board.clone_id


def apply_plan_decision(board: Board, approve: bool, shown: list[Task]) -> list[Task]:
    """Let the tasks that were shown run, or cancel those of them that the lead planned here."""
    proposed = [task for task in shown if not task.approved]
    if approve:
        return board.approve(proposed, by=USER)
    run = last_run(board.paths)
    still_open = (t for t in map(board.get, (t.id for t in proposed)) if not t.finished)
    planned = [
        t.id for t in still_open if t.created_by == LEAD and run and t.created >= run.started
    ]
    return board.apply_all(planned, "cancel", by=USER, reason="The plan was rejected.")


def record_decision(
    board: Board, task_id: str, kinds: tuple[str, ...], granted: bool, reply: str, *, by: str
) -> Task:
    """Reply to what a task asked. One that parked for want of the reply goes on."""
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
        decision=replace(asked, granted=granted, reply=reply),
        plan_first=task.plan_first and not (asked.kind == "plan" and granted),
    )
