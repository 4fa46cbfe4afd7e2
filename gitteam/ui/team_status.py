"""Combines the run, the board and the mail into the team's status."""

import time
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from gitteam import events as ev
from gitteam.board.board import Board
from gitteam.board.graph import blockers
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.errors import Damaged
from gitteam.gate.landers.checkout.stash_hint import split_stash_command
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import QUIET
from gitteam.model.limits import local_time
from gitteam.paths import TeamPaths
from gitteam.team.lifecycle.schedule import open_here
from gitteam.team.state.lead_question import waiting_question
from gitteam.team.state.run_info import RunInfo, active_run
from gitteam.ui.run_view import RunView
from gitteam.ui.view_cache import load_view
from gitteam.workspace.approvals.record import AccessRequest, ApprovalsFile

RunState = Literal["none", "starting", "running", "paused", "ended", "crashed"]
STAGES = (
    *("proposed", "parked", "waiting", "in progress", "in review"),
    *("ready", "blocked", "completed", "cancelled"),
)


@dataclass(frozen=True)
class ActionItem:
    """Describes something that waits for the user: a plan, a decision or a parked task."""

    kind: Literal[
        "proposal", "question", "plan", "change", "parked", "access", "checkout", "budget"
    ]
    task_id: str | None
    """For access, this is the name of the request."""
    text: str
    stash_command: str = ""

    @property
    def title(self) -> str:
        return {
            "proposal": "The plan waits for approval",
            "question": f"{self.task_id} asks",
            "plan": f"{self.task_id} proposes a plan",
            "change": f"{self.task_id} waits for approval to land",
            "parked": f"{self.task_id} is parked",
            "checkout": f"{self.task_id} waits for your uncommitted edit",
            "budget": "The budget is spent",
            "access": f"{self.task_id} waits for approval",
        }[self.kind]

    @property
    def commands(self) -> list[str]:
        if self.kind == "question":
            return [f"gitteam answer {self.task_id} TEXT"]
        if self.kind == "parked":
            return [f"gitteam task retry {self.task_id}", f"gitteam task cancel {self.task_id}"]
        if self.kind == "checkout":
            return [self.stash_command]
        if self.kind == "access":
            return [f"gitteam {verb} {self.task_id}" for verb in ("approve", "reject")]
        task = f" {self.task_id}" if self.task_id else ""
        return [f"gitteam approve{task}", f"gitteam reject{task} -m WHY"]


@dataclass(frozen=True)
class TeamStatus:
    view: RunView
    run: RunInfo | None
    tasks: dict[str, Task]
    planned: list[Task]
    """These are the tasks that can start once the plan is approved."""
    unread: dict[str, int]
    problems: list[str]
    requests: dict[str, AccessRequest] = field(default_factory=dict)
    lead_question: str = ""
    left_out: Counter[str] = field(default_factory=Counter)
    """This counts, by status, the old tasks that `tasks` lacks."""

    @property
    def state(self) -> RunState:
        if self.run and self.run.id != self.view.run_id:
            return "starting"
        if self.run:
            return "paused" if self.view.paused else "running"
        if not self.view.started:
            return "none"
        return "ended" if self.view.finished and not self.view.finished.crashed else "crashed"

    @cached_property
    def action_items(self) -> dict[str | None, ActionItem]:
        """Map each task that waits for the user to its item. The lead's plan has the key None."""
        items = []
        # An active run says when its plan is ready; the lead may still be writing it.
        if self.view.plan or (self.planned and not self.run):
            titles = "; ".join(task.title for task in self.planned)
            items.append(ActionItem("proposal", None, titles))
        for task in self.tasks.values():
            if task.decision and task.awaits_decision and not task.finished:
                items.append(ActionItem(task.decision.kind, task.id, task.decision.text))
            elif task.status == "parked":
                items.append(ActionItem("parked", task.id, task.reason))
            elif task.status == "in_review":
                text, command = split_stash_command(task.reason)
                if command:
                    items.append(ActionItem("checkout", task.id, text, command))
        if self.lead_question:
            items.append(ActionItem("question", LEAD, self.lead_question))
        items += [ActionItem("access", name, each.text) for name, each in self.requests.items()]
        return {item.task_id: item for item in items}

    def waits_for(self, task: Task) -> list[str]:
        return blockers(task, self.tasks) if task.status == "pending" else []

    def stage(self, task: Task) -> str:
        """Return one of STAGES: the task's status, refined by what the task waits for."""
        if task.finished:
            return task.status
        if not task.approved and task.status == "pending":
            return "proposed"
        if task.awaits_decision and task.status != "parked":
            return "waiting"
        if task.status == "pending":
            return "blocked" if self.waits_for(task) else "ready"
        return task.status.replace("_", " ")

    def by_stage(self) -> dict[str, list[Task]]:
        stages: dict[str, list[Task]] = {stage: [] for stage in STAGES}
        for task in self.tasks.values():
            stages[self.stage(task)].append(task)
        return {stage: tasks for stage, tasks in stages.items() if tasks}

    def note(self, task: Task) -> str:
        """Name the task's landed commit, the tasks that it waits for, or who works on it."""
        if task.pull and task.unmerged_in and task.status in ("completed", "in_review"):
            return f"pushed to #{task.pull.number}"
        if task.landing and task.status == "completed":
            return task.landed_as(task.landing.commit[:8])
        if task.finished:
            return ""
        if waits := self.waits_for(task):
            return "after " + ", ".join(map(self.dependency_label, waits))
        if task.status == "pending":
            return f"for {task.assignee}" if task.assignee else ""
        return task.owner or ""

    def dependency_label(self, task_id: str) -> str:
        status = self.tasks[task_id].status if task_id in self.tasks else "missing"
        return f"{task_id} ({status})" if status in ("parked", "cancelled", "missing") else task_id

    @property
    def advice(self) -> str:
        """Say why the team makes no progress and what to do about it, or return ""."""
        stages = self.by_stage()
        started = [task for stage in ("in progress", "in review") for task in stages.get(stage, ())]
        can_move = "ready" in stages or any(task.claimed_by != "person" for task in started)
        if self.state == "crashed":
            return "The run died before it finished. No work is lost: `gitteam run` carries on."
        if self.state == "paused":
            return "The run is paused. `gitteam resume` goes on."
        if self.view.waits_until > time.time():
            reset = local_time(self.view.waits_until)
            return f"The run waits for a rate or usage limit until {reset}, and then carries on."
        if can_move:
            return "" if self.run else "No run is active. `gitteam run` works the board."
        if "blocked" in stages and not self.action_items:
            return (
                "Nothing can move: each open task waits for one that is cancelled or that a person"
                " holds. Retry or release that task, or change `after` with `gitteam task edit`."
            )
        return ""


class StatusReader:
    """Reads the team's status, and on later calls only what has changed. Its calls block."""

    def __init__(self, paths: TeamPaths, *, with_old_tasks: bool = True) -> None:
        self._paths = paths
        self._board = Board(paths)
        self._left_out = Counter[str]() if with_old_tasks else self._board.leave_out_old_tasks()
        self._mailbox = Mailbox(paths)
        self._view, self._offset = load_view(paths.events)
        self.first_offset = self._offset
        """`read` returns the events from this byte of the log on."""

    def read(self) -> tuple[TeamStatus, list[ev.Event]]:
        """Return the status, and the events that are new since the last call or the start."""
        # Check before and after the read: a run that starts or ends meanwhile has not crashed.
        run = active_run(self._paths)
        events, self._offset = ev.read_events(self._paths.events, self._offset)
        run = active_run(self._paths) or run
        for event in events:
            self._view.apply(event)
        if not run or run.starting:
            self._view.mark_stopped()
        tasks = self._board.tasks()
        proposed = set(self._view.plan.task_ids if self._view.plan else ())
        open_tasks = open_here(tasks, self._board.clone_id)
        planned = [task for task in open_tasks if task.id in proposed or not task.approved]
        unread = {
            name: len([mail for mail in self._mailbox.unread(name) if mail.kind != QUIET])
            for name in sorted({USER, *self._view.members} & set(self._mailbox.members()))
        }
        problems = self._board.problems + self._mailbox.problems
        try:
            requests = ApprovalsFile.of(self._paths).read().requests
        except Damaged as error:
            requests, problems = {}, [*problems, str(error)]
        question = waiting_question(self._paths, self._mailbox)
        status = TeamStatus(
            self._view, run, tasks, planned, unread, problems, requests, question, self._left_out
        )
        return status, events
