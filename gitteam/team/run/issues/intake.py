"""Turns issues into tasks, for a run's queue and for `gitteam task import`. Every call blocks."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from gitteam.board.board import Board
from gitteam.board.remarks import Remark
from gitteam.board.task import Task
from gitteam.config import USER
from gitteam.gate.landers.forge import Forge, Issue
from gitteam.team.lifecycle import tasks as task_list

_QUOTED = re.compile(r"```.*?```|`[^`\n]*`|<!--.*?-->|^>[^\n]*", re.DOTALL | re.MULTILINE)
_DEPENDENCIES = re.compile(
    r"\b(?:depends on|blocked by|after)[\s:*-]*+((?:#[0-9]{1,9}\b(?:[\s,&*-]|and\b)*+)++)", re.I
)


def dependencies(issue: Issue) -> list[int]:
    """List the issues that the text names as in "depends on #12 and #13"."""
    named = " ".join(_DEPENDENCIES.findall(_QUOTED.sub(" ", issue.body)))
    numbers = dict.fromkeys(map(int, re.findall("[0-9]+", named)))
    return [number for number in numbers if number != issue.number]


def tasks_by_issue(tasks: Mapping[str, Task]) -> dict[int, Task]:
    return {task.closes: task for task in tasks.values() if task.closes}


def orders_on(forge: Forge, number: int) -> list[Remark]:
    """Return the comments of people with write access. No model sees the others."""
    said = (each for each in forge.list_issue_comments(number) if each.has_write_access)
    return [each.as_remark(f"issue #{number}") for each in said if each.is_for_the_team]


@dataclass(frozen=True)
class Intake:
    board: Board
    forge: Forge
    notify: Callable[[str], None]

    def import_issues(self, numbers: Sequence[int], labels: Sequence[str]) -> list[Task]:
        """Add the issues that a person names, even those that depend on an open issue."""
        issues = [self.forge.read_issue(number) for number in numbers]
        issues += self.forge.list_issues(labels) if labels else []
        known, new = tasks_by_issue(self.board.tasks()), []
        for number, issue in {issue.number: issue for issue in issues}.items():
            if issue.state != "open" or issue.is_pull:
                self.notify(f"Skipped: #{number} is {issue.description}.")
            elif number in known:
                self.notify(f"Skipped: #{number} is already the task {known[number].id}.")
            else:
                new.append(issue)
        added = self.add(new, drop_unmet=True)
        commented = {issue.number for issue in new if issue.has_comments}
        for number, task in tasks_by_issue({task.id: task for task in added}).items():
            if number in commented and (said := orders_on(self.forge, number)):
                self.board.add_remarks(task.id, *said)
        return added

    def add(self, issues: Sequence[Issue], *, drop_unmet: bool = False) -> list[Task]:
        """Add the issues in one commit, but for those that depend on an issue with no task."""
        on_board = tasks_by_issue(self.board.tasks())
        ids = {number: t.id for number, t in on_board.items() if t.status != "cancelled"}
        expected = {*ids, *(issue.number for issue in issues)}
        needs = {
            issue.number: [n for n in dependencies(issue) if n in expected or self._is_open(n)]
            for issue in issues
        }
        waiting, new = list(issues), {}
        while waiting:
            ready = [issue for issue in waiting if all(n in ids for n in needs[issue.number])]
            if not ready and not drop_unmet:
                break
            for issue in ready or waiting[:1]:
                for number in (n for n in needs[issue.number] if n not in ids):
                    self.notify(f"#{issue.number} does not wait for #{number}, which is no task.")
                after = tuple(ids[n] for n in needs[issue.number] if n in ids)
                new[issue.number] = replace(self._as_task(issue), after=after)
                ids[issue.number] = new[issue.number].id
            waiting = [issue for issue in waiting if issue.number not in new]
        for issue in waiting:
            unmet = ", ".join(f"#{n}" for n in needs[issue.number] if n not in ids)
            self.notify(f"#{issue.number} is not taken until {unmet} is taken or closed.")
        in_order = [new[issue.number] for issue in issues if issue.number in new]
        return task_list.add(self.board, in_order, USER) if in_order else []

    def _is_open(self, number: int) -> bool:
        issue = self.forge.find_issue(number)
        return issue is not None and issue.state == "open"

    def _as_task(self, issue: Issue) -> Task:
        # Anyone can write an issue, so a person has to approve it.
        number = issue.number
        return Task(
            id=f"gh-{number}", title=issue.title, body=issue.body, closes=number, approved=False
        )
