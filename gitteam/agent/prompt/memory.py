"""Stores the lessons that a role with `memory` carries from one run to the next."""

import asyncio
import threading
from dataclasses import dataclass, field
from functools import partial

from pydantic import BaseModel, Field

from gitteam.agent.base import Assignment, Tool, ToolResult
from gitteam.agent.prompt.project_text import ProjectText, as_text
from gitteam.board.board import Board
from gitteam.git.project_files import read_file
from gitteam.roles.role import Role
from gitteam.roles.user_folder import user_path
from gitteam.secrets import Secrets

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
        if not (assignment.role.memory and assignment.may_remember and self.board):
            return []
        description = (
            "Keep one lesson about this project for your later runs: a trap or a convention that "
            f"the code does not show. At most {LONGEST_LESSON} characters."
        )
        run = partial(self._remember, self.board, assignment)
        return [
            Tool("Remember", description, RememberArguments, run, repeatable=True, essential=True)
        ]

    async def _remember(
        self, board: Board, assignment: Assignment, arguments: RememberArguments
    ) -> ToolResult:
        # The board may be pushed, so nothing that looks like a credential goes there.
        line = f"- {' '.join(self.secrets.redact(arguments.lesson).split())}"

        def append() -> None:
            with self._lock:
                lines = [*(old for old in self._lessons(assignment.role) if old != line), line]
                text = "\n".join(lines[-MOST_LINES:]) + "\n"
                board.write_note(_note_name(assignment.role), text, by=assignment.member)

        await asyncio.to_thread(append)
        return ToolResult("Kept.")

    def _lessons(self, role: Role) -> list[str]:
        return self.board.notes().get(_note_name(role), "").splitlines() if self.board else []

    def _from_claude_code(self, role: Role) -> str:
        folder = "agent-memory-local" if role.memory == "local" else "agent-memory"
        path = f".claude/{folder}/{role.written_name or role.name}/MEMORY.md"
        if role.memory != "user":
            return self.project.read(path) or ""
        file = user_path(path)
        return as_text(read_file(file, file)) if file.is_file() else ""


def _note_name(role: Role) -> str:
    return f"memory/{role.name}"
