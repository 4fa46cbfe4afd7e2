"""How things stand: the picture of the run, the board and the mail, and what follows from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gitteam import events as ev
from gitteam.board.board import Board
from gitteam.board.graph import blockers
from gitteam.board.task import Task
from gitteam.config import USER
from gitteam.mailbox.mailbox import Mailbox
from gitteam.paths import TeamPaths
from gitteam.team.lifecycle.schedule import open_here
from gitteam.team.state.run_info import RunInfo
from gitteam.team.user.steering import Steering
from gitteam.ui.run_view import Feed, RunView

RunState = Literal["none", "starting", "running", "paused", "ended", "crashed"]
STAGES = (
    *("proposed", "parked", "waiting", "in progress", "in review"),
    *("ready", "blocked", "completed", "cancelled"),
)


@dataclass(frozen=True)
class Need:
    """Something that only a person can move."""

    kind: Literal["proposal", "question", "plan", "change", "parked"]
    task_id: str | None
    text: str

    @property
    def headline(self) -> str:
        return {
            "proposal": "The plan waits for approval",
            "question": f"{self.task_id} asks",
            "plan": f"{self.task_id} proposes a plan",
            "change": f"{self.task_id} waits for approval to land",
            "parked": f"{self.task_id} is parked",
        }[self.kind]

    @property
    def commands(self) -> list[str]:
        if self.kind == "question":
            return [f"gitteam answer {self.task_id} TEXT"]
        if self.kind == "parked":
            return [f"gitteam task retry {self.task_id}", f"gitteam task cancel {self.task_id}"]
        task = f" {self.task_id}" if self.task_id else ""
        return [f"gitteam approve{task}", f"gitteam reject{task} -m WHY"]


@dataclass(frozen=True)
class TeamStatus:
    picture: RunView
    run: RunInfo | None
    tasks: dict[str, Task]
    planned: list[Task]
    """The tasks that approving the plan would let start."""
    unread: dict[str, int]
    problems: list[str]

    @property
    def state(self) -> RunState:
        if self.run and self.run.id != self.picture.run:
            return "starting"
        if self.run:
            return "paused" if self.picture.paused else "running"
        if not self.picture.started:
            return "none"
        return "ended" if self.picture.finished else "crashed"

    @cached_property
    def needs(self) -> list[Need]:
        needs = []
        # A live run says when its plan is ready; the lead may still be writing it.
        if self.picture.plan or (self.planned and not self.run):
            titles = "; ".join(task.title for task in self.planned)
            needs.append(Need("proposal", None, titles))
        for task in self.tasks.values():
            if task.decision and task.awaits_decision and not task.finished:
                needs.append(Need(task.decision.kind, task.id, task.decision.text))
            elif task.status == "parked":
                needs.append(Need("parked", task.id, task.reason))
        return needs

    def need_of(self, task_id: str | None) -> Need | None:
        return next((need for need in self.needs if need.task_id == task_id), None)

    def waits_for(self, task: Task) -> list[str]:
        return blockers(task, self.tasks) if task.status == "pending" else []

    def stage(self, task: Task) -> str:
        """The status, told apart further by what keeps the task from moving."""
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
        """Who has the task, or whom it waits for."""
        if task.finished:
            return task.landing.commit[:8] if task.landing and task.status == "completed" else ""
        if waits := self.waits_for(task):
            return "after " + ", ".join(self.named(task_id) for task_id in waits)
        if task.status == "pending":
            return f"for {task.assignee}" if task.assignee else ""
        return task.owner or ""

    def named(self, task_id: str) -> str:
        status = self.tasks[task_id].status if task_id in self.tasks else "missing"
        return f"{task_id} ({status})" if status in ("parked", "cancelled", "missing") else task_id

    @property
    def advice(self) -> str:
        """Why nothing moves, when nothing does."""
        stages = self.by_stage()
        moving = [task for stage in ("in progress", "in review") for task in stages.get(stage, ())]
        can_move = "ready" in stages or any(task.claimed_by != "person" for task in moving)
        if self.state == "crashed":
            return "The run died before it finished. No work is lost: `gitteam run` carries on."
        if self.state == "paused":
            return "The run is paused. `gitteam resume` goes on."
        if can_move:
            return "" if self.run else "No run is active. `gitteam run` works the board."
        if "blocked" in stages and not self.needs:
            return (
                "Nothing can move: each open task waits for one that is cancelled or that a person"
                " holds. Retry or release that task, or change `after` with `gitteam task edit`."
            )
        return ""


class Observer:
    """Reads what has changed since it last looked. Its calls block."""

    def __init__(self, paths: TeamPaths, *, earlier_runs: bool = False) -> None:
        self.board = Board(paths)
        self.mailbox = Mailbox(paths)
        self.steering = Steering(paths)
        self._feed = Feed(paths.events, earlier_runs=earlier_runs)

    def look(self) -> tuple[TeamStatus, list[ev.Event]]:
        """The situation, and the events that are new since the last look."""
        # Ask on both sides of the read: a run that starts or ends meanwhile has not crashed.
        run = self.steering.active_run()
        events = self._feed.catch_up()
        run = self.steering.active_run() or run
        picture = self._feed.picture
        if not run or run.starting:
            picture.go_still()
        tasks = self.board.tasks()
        offered = set(picture.plan.task_ids if picture.plan else ())
        open_tasks = open_here(tasks, self.board.clone_id)
        planned = [t for t in open_tasks if t.id in offered or not t.approved]
        names = {USER, *picture.members} & set(self.mailbox.members())
        unread = {
            name: sum(message.kind != "notice" for message in self.mailbox.unread(name))
            for name in sorted(names)
        }
        return TeamStatus(picture, run, tasks, planned, unread, self.board.problems), events
