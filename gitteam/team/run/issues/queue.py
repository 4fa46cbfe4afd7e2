"""Keeps the board in step with the open issues that have a label. Every call blocks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.config import Config
from gitteam.errors import GitteamError, Refused
from gitteam.events import EventLog, Notice
from gitteam.gate.landers.forge import Forge, ForgeError, Issue
from gitteam.team.lifecycle import issues as lifecycle
from gitteam.team.lifecycle.pulls import ChangeRequest, request_changes
from gitteam.team.lifecycle.schedule import is_ours
from gitteam.team.run.issues.intake import Intake, orders_on, tasks_by_issue
from gitteam.team.run.issues.reports import shows_finished_work
from gitteam.team.state.issue_record import IssueRecord
from gitteam.text import one_line


@dataclass
class IssueQueue:
    label: str
    forge: Forge
    board: Board
    config: Config
    events: EventLog
    record: IssueRecord = field(init=False)

    def __post_init__(self) -> None:
        if not self.label.strip() or "," in self.label:
            raise GitteamError("--issues takes one label.", "Give its name, without a comma.")
        self.record = IssueRecord.load(self.board.paths)
        self.warn_once = cache(self.events.warn)

    def update(self, *, take_new: bool) -> None:
        listed = {issue.number: issue for issue in self.forge.list_issues([self.label])}
        if take_new:
            self._take(list(listed.values()))
        tasks = self.board.tasks()
        self.record.add_issues(self.label, listed.keys() & tasks_by_issue(tasks).keys())
        for task in self.among(tasks):
            if task.closes and not task.finished:
                self._follow(task, task.closes, listed.get(task.closes))

    def among(self, tasks: Mapping[str, Task]) -> list[Task]:
        """Pick the tasks whose issues have, or once had, the label."""
        known = tasks_by_issue(tasks)
        return [known[n] for n in self.record.issues.get(self.label, ()) if n in known]

    def _take(self, issues: list[Issue]) -> None:
        known, new = tasks_by_issue(self.board.tasks()), []
        for issue in issues:
            if task := known.get(issue.number):
                if lifecycle.is_withdrawn(task) and self._is_from_a_writer(issue):
                    lifecycle.take_again(self.board, task, issue.title, issue.body)
            elif self.board.source(f"gh-{issue.number}") is not None:
                self.warn_once(f"#{issue.number} is not taken: gh-{issue.number} is another task.")
            elif self._is_from_a_writer(issue) and not self._was_done_elsewhere(issue.number):
                new.append(issue)
        for task in Intake(self.board, self.forge, self.warn_once).add(new):
            self.events.emit(Notice(task_id=task.id, text=f"Took issue #{task.closes}."))

    def _is_from_a_writer(self, issue: Issue) -> bool:
        if self.forge.is_endorsed(issue, self.label):
            return True
        self.warn_once(
            f"#{issue.number} is not taken: @{one_line(issue.author)} is not known to have write "
            "access, and nobody who has it has put the label on since the last edit. Read it, "
            f"then put the label on anew or run `gitteam task import --github {issue.number}`."
        )
        return False

    def _was_done_elsewhere(self, number: int) -> bool:
        if not shows_finished_work(self.forge.list_issue_comments(number)):
            return False
        self.warn_once(
            f"#{number} is not taken: its comments say that another team or clone has done it. "
            f"To do it again, run `gitteam task import --github {number}`."
        )
        return True

    def _follow(self, task: Task, number: int, listed: Issue | None) -> None:
        try:
            if listed:
                self._pass_on_comments(task, number)
            else:
                self._withdraw(task, number)
        except Refused:
            pass  # The task has changed meanwhile, and the next look sees it as it is then.
        except GitteamError as error:
            if isinstance(error, ForgeError) and error.retry_after is not None:
                raise
            self.warn_once(f"Issue #{number} could not be followed: {error}")

    def _pass_on_comments(self, task: Task, number: int) -> None:
        said = orders_on(self.forge, number)
        known = {remark.id for remark in self.board.remarks(task.id)} if said else set()
        if not (new := [remark for remark in said if remark.id not in known]):
            return
        # A change that waits in a pull request has nobody at work who would read them.
        if task.pull and task.status == "in_review" and is_ours(task, self.board.clone_id):
            request = ChangeRequest(text=f"Issue #{number} has a new comment.", remarks=tuple(new))
            request_changes(self.board, task, request, self.config)
        else:
            self.board.add_remarks(task.id, *new)

    def _withdraw(self, task: Task, number: int) -> None:
        # A list can miss an issue while its pages shift, so the issue itself is asked.
        issue = self.forge.find_issue(number)
        if issue and issue.state == "open" and self.label.lower() in map(str.lower, issue.labels):
            return
        pull = self.forge.get_pull(task.pull.number) if task.pull else None
        if pull and pull.state == "merged":
            return  # Its own merge has closed the issue, and will complete the task.
        why = f"#{number} is {issue.description if issue else 'deleted'}."
        if issue and issue.state == "open":
            why = f"#{number} has lost its label."
        lifecycle.withdraw(self.board, task, why)
        left = f" {pull.url} is left open." if pull and pull.state == "open" else ""
        self.events.emit(Notice(task_id=task.id, text=f"Withdrawn: {why}{left}"))
