"""Turns the task files of Backlog.md, which have front matter, into tasks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gitteam.board.task import Task
from gitteam.roles.front_matter import split_front_matter
from gitteam.team.user.importing.base import Import
from gitteam.team.user.importing.checklist import read_items
from gitteam.text import one_line, plural

_CRITERIA = re.compile(r"^## Acceptance Criteria.*\n(?:(?!## ).*\n)*+", re.I | re.MULTILINE)
_MARKER = re.compile(r"^<!-- [\w:]++ -->\n", re.MULTILINE)
_CRITERION_NUMBER = re.compile(r"^#\d++ ")
_FINISHED = ("done", "completed", "closed", "won't do", "wont do", "cancelled", "canceled")
_NOT_READY = ("draft", "archived")


@dataclass(frozen=True)
class BacklogFile:
    fields: dict[str, Any]
    text: str

    @classmethod
    def read(cls, text: str) -> "BacklogFile | None":
        fields, body = split_front_matter(text)
        if fields and {"id", "title"} <= fields.keys():
            return cls(fields, _MARKER.sub("", f"{body}\n"))
        return None

    def value(self, key: str) -> str:
        return str(self.fields.get(key, "")).strip()

    @property
    def dependencies(self) -> list[str]:
        given = self.fields.get("dependencies", "")
        return re.findall(r"[\w.-]++", str(given))

    @property
    def order(self) -> tuple[float, list[tuple[int, str]]]:
        """Sort as Backlog.md's board does: by the place that a person gave it, then by number."""
        ordinal = self.value("ordinal")
        place = float(ordinal) if re.fullmatch(r"[0-9]++(\.[0-9]++)?", ordinal) else float("inf")
        return place, [(len(part), part) for part in _number(self.value("id")).split(".")]


def add_backlog_files(
    files: Sequence[BacklogFile], is_on_board: Callable[[str], bool], result: Import
) -> None:
    by_number = {_number(file.value("id")): file for file in files}

    def open_task(name: str, wanted_by: str) -> list[str]:
        """Return the id of the task that is meant, or nothing if there is no need to wait."""
        other = by_number.get(_number(name))
        task_id = other.value("id") if other else name
        status = other.value("status").lower() if other else None
        if status in _FINISHED:
            return []
        if (other and status not in _NOT_READY) or is_on_board(task_id):
            return [task_id]
        result.notices.append(
            f"{wanted_by} depends on {name}, which is neither imported nor on the board. "
            "That dependency is dropped."
        )
        return []

    subtasks: dict[str, list[str]] = {}
    for file in files:
        if parent := file.value("parent_task_id"):
            subtasks.setdefault(_number(parent), []).append(file.value("id"))
    unfinished = [file for file in files if file.value("status").lower() not in _FINISHED]
    if finished := len(files) - len(unfinished):
        result.notices.append(f"Skipped {plural(finished, 'finished task')}.")
    for file in sorted(unfinished, key=lambda file: file.order):
        task_id, status = file.value("id"), file.value("status")
        if status.lower() in _NOT_READY:
            result.notices.append(f"Skipped {one_line(task_id)}: its status is {status}.")
        elif is_on_board(task_id):
            result.notices.append(f"Skipped {task_id}: it is on the board already.")
        else:
            names = (*file.dependencies, *subtasks.get(_number(task_id), ()))
            after = (other for name in names for other in open_task(name, task_id))
            result.add(_as_task(file, tuple(dict.fromkeys(after))))


def _as_task(file: BacklogFile, after: tuple[str, ...]) -> Task:
    items = read_items("".join(_CRITERIA.findall(file.text)))
    criteria = (_CRITERION_NUMBER.sub("", f"{item.title}\n{item.body}".strip()) for item in items)
    body = _CRITERIA.sub("", file.text) if items else file.text
    if "progress" in file.value("status").lower():
        body = f"{body.rstrip()}\n\nThis was started, so look for work that is already there."
    return Task(
        id=file.value("id"),
        title=file.value("title"),
        body=body.removeprefix("## Description\n"),
        acceptance=tuple(criteria),
        after=after,
    )


def _number(task_id: str) -> str:
    """Drop the prefix, since a project that changes it keeps the old one in its dependencies."""
    return re.sub(r"^[A-Za-z]++-(?=\d)", "", task_id).lower()
