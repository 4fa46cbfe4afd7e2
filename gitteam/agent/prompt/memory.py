"""Stores the lessons that a role with `memory` carries from one run to the next."""

import asyncio
import threading
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field

from gitteam.agent.base import Assignment, Tool, ToolResult
from gitteam.agent.prompt.project_text import ProjectText, as_text
from gitteam.board.board import Board
from gitteam.git.project_files import read_file
from gitteam.paths import data_home
from gitteam.roles.parse import role_name
from gitteam.roles.role import Role
from gitteam.roles.user_folder import user_path
from gitteam.secrets import Secrets
from gitteam.storage import file_lock, write_atomically

MOST_LINES = 200
LONGEST_LESSON = 400


class RememberArguments(BaseModel):
    lesson: str = Field(min_length=1, max_length=LONGEST_LESSON)


@dataclass
class Memory:
    project: ProjectText
    board: Board | None
    secrets: Secrets
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def recall(self, role: Role) -> str:
        if not role.memory:
            return ""
        lines = [*self._from_claude_code(role).splitlines()[:MOST_LINES], *self._lessons(role)]
        heading = "# Your notes from earlier work (check them before you rely on them)\n"
        return "\n".join([heading, *lines]) if lines else ""

    def tools(self, assignment: Assignment) -> list[Tool[RememberArguments]]:
        scope = assignment.role.memory
        if not (scope and assignment.may_remember and (self.board or scope == "user")):
            return []
        subject = "that holds in any project" if scope == "user" else "about this project"
        description = (
            f"Keep one lesson {subject} for your later runs: a trap or a convention that "
            f"the code does not show. At most {LONGEST_LESSON} characters."
        )
        run = partial(self._remember, assignment)
        return [
            Tool("Remember", description, RememberArguments, run, repeatable=True, essential=True)
        ]

    async def _remember(self, assignment: Assignment, arguments: RememberArguments) -> ToolResult:
        # Other clones or projects get to read it, so it holds nothing that looks like a credential.
        line = f"- {' '.join(self.secrets.redact(arguments.lesson).split())}"
        await asyncio.to_thread(self._store, assignment, line)
        return ToolResult("Kept.")

    def _store(self, assignment: Assignment, line: str) -> None:
        role = assignment.role
        if role.memory == "user":
            file = _users_file(role)
            with file_lock(file.with_suffix(".lock")):
                write_atomically(file, _with_line(_users_lessons(role), line).encode())
        elif self.board:
            with self._lock:
                text = _with_line(self._projects_lessons(role), line)
                self.board.write_note(_note_name(role), text, by=assignment.member)

    def _lessons(self, role: Role) -> list[str]:
        """Release 0.1 kept the lessons of scope `user` on the board, so they are read as well."""
        shared = _users_lessons(role) if role.memory == "user" else []
        return list(dict.fromkeys([*self._projects_lessons(role), *shared]))

    def _projects_lessons(self, role: Role) -> list[str]:
        return self.board.notes().get(_note_name(role), "").splitlines() if self.board else []

    def _from_claude_code(self, role: Role) -> str:
        folder = "agent-memory-local" if role.memory == "local" else "agent-memory"
        path = f".claude/{folder}/{role.written_name or role.name}/MEMORY.md"
        if role.memory != "user":
            return self.project.read(path) or ""
        file = user_path(path)
        return as_text(read_file(file, file)) if file.is_file() else ""


def _with_line(lessons: list[str], line: str) -> str:
    lines = [*(old for old in lessons if old != line), line]
    return "\n".join(lines[-MOST_LINES:]) + "\n"


def _users_file(role: Role) -> Path:
    return data_home() / "memory" / f"{role_name(role.name)}.md"


def _users_lessons(role: Role) -> list[str]:
    file = _users_file(role)
    return as_text(read_file(file, file)).splitlines() if file.is_file() else []


def _note_name(role: Role) -> str:
    return f"memory/{role.name}"
