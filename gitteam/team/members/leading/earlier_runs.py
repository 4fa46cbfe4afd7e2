"""Sums up the team's earlier runs for the lead: their goals, what landed, what the person decided.

Nothing is stored for this. It is read from the event log, the board and the target's history.
"""

import math
from dataclasses import dataclass

from gitteam import events as ev
from gitteam.board.board import Board
from gitteam.board.remarks import goal_list, run_list
from gitteam.board.task import Landing, Task
from gitteam.config import USER
from gitteam.git import history
from gitteam.git.refs import commit_of
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import RUN
from gitteam.paths import TeamPaths
from gitteam.team.lifecycle.decisions import CHANGE_REJECTED
from gitteam.text import one_line

MAX_CHARS = 8_000
_RUNS = 5
_TASKS_PER_RUN = 10
_DECISIONS_PER_RUN = 8
_COMMITS_SEARCHED = 2_000
_HEADING = (
    "Earlier runs of this team, newest first. This is background, not work to do. "
    "Show has a commit in full, and TaskGet a task."
)


def earlier_runs(board: Board, this_run: str, tip: str) -> str:
    """Return the summary, or "" if there is nothing to tell. It blocks."""
    starts: dict[str, ev.RunStarted] = {}
    for start in ev.events_of_type(board.paths.events, ev.RunStarted):
        if "CI" in start.settings:  # A chat or a debate has none.
            starts.setdefault(start.run, start)
    earlier = [start for start in starts.values() if start.run != this_run]
    if not earlier:
        return ""
    record, room = _Record(board, tip), MAX_CHARS - len(_HEADING)
    parts: list[str] = []
    for start in reversed(earlier):
        next_start = min((s.time for s in starts.values() if s.time > start.time), default=math.inf)
        if part := record.describe(start, next_start):
            room -= len(part) + 2
            if room < 0 or len(parts) == _RUNS:
                break
            parts.append(part)
    return "\n\n".join([_HEADING, *parts]) if parts else ""


class _Record:
    def __init__(self, board: Board, tip: str) -> None:
        log = board.paths.events
        self._board = board
        self._tasks = board.tasks()
        self._target = _Target.read(board, tip)
        self._changes = ev.events_of_type(log, ev.TaskChanged)
        self._mail = _read_mail_of_person(board.paths)
        self._returns = ev.events_of_type(log, ev.ChangeReturned)
        self._ends = {end.run: end for end in ev.events_of_type(log, ev.RunFinished)}
        self._last_run_of = {change.task_id: change.run for change in self._changes}

    def describe(self, start: ev.RunStarted, next_start: float) -> str:
        tasks = [t for t in self._tasks.values() if self._last_run_of.get(t.id) == start.run]
        decisions = self._decisions(start, next_start, tasks)
        if not (start.goal or tasks or decisions):
            return ""
        lines = [f"Goal: {one_line(start.goal, 600)}" if start.goal else "A run without a goal"]
        lines += [self._task_line(task) for task in tasks[:_TASKS_PER_RUN]]
        if len(tasks) > _TASKS_PER_RUN:
            lines.append(f"- And {len(tasks) - _TASKS_PER_RUN} more tasks.")
        lines += [f"- The person: {text}" for text in decisions[-_DECISIONS_PER_RUN:]]
        if (end := self._ends.get(start.run)) and end.reason:
            lines.append(f"- How it ended: {one_line(end.reason, 300)}")
        return "\n".join(lines)

    def _task_line(self, task: Task) -> str:
        if task.status != "completed":
            fate = f"{task.status}, not landed. {task.reason}"
        elif task.unmerged_in:
            fate = f"pushed to {task.unmerged_in}, not merged"
        elif task.landing:
            fate = self._target.fate_of(task.id, task.landing)
        else:
            fate = f"reported: {task.summary}"
        return f"- {task.id} ({one_line(task.title, 80)}): {one_line(fate, 160)}"

    def _decisions(self, start: ev.RunStarted, next_start: float, tasks: list[Task]) -> list[str]:
        """List what the person said. Runs from before remarks were kept have only the others."""
        said = {mail.text: "" for mail in self._mail if start.time <= mail.time < next_start}
        for returned in self._returns:
            if returned.run == start.run and returned.cause == "rejected":
                said[returned.text.removeprefix(CHANGE_REJECTED).strip()] = "rejection"
        ids = [task.id for task in tasks]
        for remark in self._board.remarks(goal_list(start.run), run_list(start.run), *ids):
            if remark.binding and remark.kind not in ("goal", "attachment", "order"):
                about = f"{remark.kind} to {remark.about}" if remark.about else remark.kind
                said[remark.text] = "" if remark.kind == "mail" else about
        for task in tasks:
            # The lead may decide on a plan, but only the person answers a question.
            if task.decision and task.decision.kind == "question" and task.decision.reply:
                said[task.decision.reply] = f"answer to {task.decision.text}"
        return [
            f'"{one_line(text, 240)}"' + (f" ({one_line(about, 120)})" if about else "")
            for text, about in said.items()
            if text.strip()
        ]


def _read_mail_of_person(paths: TeamPaths) -> list[ev.MailSent]:
    """Leave out unread mail, which its recipient is about to get."""
    mailbox = Mailbox(paths)
    unread = {mail.id for member in mailbox.members() for mail in mailbox.unread(member)}
    return [
        mail
        for mail in ev.events_of_type(paths.events, ev.MailSent)
        if mail.member == USER and mail.recipient != RUN and mail.message_id not in unread
    ]


@dataclass(frozen=True)
class _Target:
    """Tells what became of the commits that landed."""

    board: Board
    tip: str
    commit_of_task: dict[str, str]
    """A rebase or a squashed pull request changes a commit's id, but keeps its trailer."""
    undone: set[str]

    @classmethod
    def read(cls, board: Board, tip: str) -> "_Target":
        git = board.paths.repo.git
        commits = history.log(git, tip, limit=_COMMITS_SEARCHED, trailer=history.TASK_TRAILER)
        of_task = {task: each.id for each in reversed(commits) for task in each.trailer_values}
        return cls(board, tip, of_task, history.reverted_by(commits))

    def fate_of(self, task_id: str, landing: Landing) -> str:
        git, commit = self.board.paths.repo.git, self.commit_of_task.get(task_id, landing.commit)
        if self.undone & {commit, landing.commit}:
            return "UNDONE by the person. Its change is not in the code."
        if commit_of(git, commit) and history.is_ancestor(git, commit, self.tip):
            return f"landed as {commit[:10]}"
        return "its commit is not on this branch, so check whether its change is."
