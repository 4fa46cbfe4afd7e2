"""The team's tasks and notes, on a branch of their own. Each change is one commit."""

import os
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from gitteam.board import graph, taskfile
from gitteam.board.approval import Sealer
from gitteam.board.branch import Branch
from gitteam.board.draft import Draft
from gitteam.board.index import Index
from gitteam.board.task import Task
from gitteam.board.transitions import Action, advance, refusal
from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.storage import file_lock
from gitteam.text import one_line, plural

_T = TypeVar("_T")

NOTES = "notes"
_NOTE_NAME = re.compile(r"\w[\w.-]{0,79}(?<!\.md)(/\w[\w.-]{0,79})?")
_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_ID_SYMBOLS = _ID_LETTERS + "23456789"


class Board:
    """Safe to use from many threads and processes. Calls block: use a thread in a loop."""

    def __init__(self, paths: TeamPaths) -> None:
        self.paths = paths
        self.watched = (paths.state / "board.tip",)
        self._branch = Branch(paths.repo.git, paths.board_ref)
        self._sealer = Sealer(paths.shared)
        self._index = Index(self._branch, self._sealer)
        self.clone_id = self._sealer.clone_id

    def tasks(self) -> dict[str, Task]:
        """In the order of their creation, without those whose files are broken."""
        return self._index.tasks()

    @property
    def problems(self) -> list[str]:
        """Broken files, and dependencies that can never be met."""
        return self._index.problems()

    def get(self, task_id: str) -> Task:
        return self._draft().get(task_id)

    def source(self, task_id: str) -> bytes | None:
        """The task's file, broken or not."""
        return self._draft().source(task_id)

    def new_id(self) -> str:
        """Random, so that clones need not agree on a counter."""
        first, *rest = os.urandom(8)
        symbols = (_ID_SYMBOLS[byte % len(_ID_SYMBOLS)] for byte in rest)
        return _ID_LETTERS[first % len(_ID_LETTERS)] + "".join(symbols)

    def add(self, *tasks: Task, by: str = "user") -> list[Task]:
        """Add all of them or none. A task whose id is empty gets one."""
        named = [replace(task, id=task.id or self.new_id()) for task in tasks]

        def change(draft: Draft) -> list[Task]:
            now = time.time()
            dated = [replace(t, created=round(now + n / 1e6, 6)) for n, t in enumerate(named)]
            return draft.add(dated)

        return self._write(change, _subject("add", [task.id for task in named]), by)

    def apply(
        self,
        task_id: str,
        action: Action,
        *,
        by: str,
        attempt: int | None = None,
        check: Callable[[Task], bool] | None = None,
        **changes: Any,
    ) -> Task:
        """Make one transition. Refused unless the status, `attempt` and `check` all fit."""

        def change(draft: Draft) -> Task:
            task = draft.get(task_id)
            after = self._advance(draft, task, action, attempt, changes)
            if check and not check(task):
                raise refusal(task, action, "it has changed in the meantime")
            return after

        return self._write(change, _subject(action, [task_id]), by)

    def apply_all(
        self, ids: Iterable[str], action: Action, *, by: str, **changes: Any
    ) -> list[Task]:
        """Make the same transition for all of them or for none."""
        unique = list(dict.fromkeys(ids))

        def change(draft: Draft) -> list[Task]:
            return [self._advance(draft, draft.get(i), action, None, changes) for i in unique]

        return self._write(change, _subject(action, unique), by)

    def repair(self, task: Task, *, by: str) -> Task:
        """Replace a file that can no longer be read."""

        def change(draft: Draft) -> Task:
            if draft.find(task.id):
                raise refusal(task, "edit", "it has been repaired in the meantime")
            return draft.relink(task)

        return self._write(change, _subject("repair", [task.id]), by)

    def notes(self) -> dict[str, str]:
        files = self._branch.changes(None, self._branch.tip(), NOTES)
        return {
            path.removeprefix(f"{NOTES}/").removesuffix(".md"): data.decode("utf-8-sig", "replace")
            for path, data in files.items()
            if data is not None
        }

    def write_note(self, name: str, text: str, *, by: str) -> None:
        if not _NOTE_NAME.fullmatch(name := name.removesuffix(".md")):
            raise GitteamError(
                f"`{one_line(name)}` cannot name a note.",
                "Use up to 80 letters, digits, `-`, `_` and `.`, as in `decisions` or `api/users`.",
            )
        if len(text) > taskfile.MAX_TEXT:
            raise GitteamError(
                f"The note has {len(text):,} characters; the limit is {taskfile.MAX_TEXT:,}.",
                "Shorten it, or split it into several notes.",
            )
        data = text.encode(errors="replace")
        self._write(lambda draft: draft.write(f"{NOTES}/{name}.md", data), f"Note {name}", by)

    def _advance(
        self, draft: Draft, task: Task, action: Action, attempt: int | None, changes: dict[str, Any]
    ) -> Task:
        after = advance(task, action, attempt, changes)
        if action == "claim":
            others = {other.id: other for other in map(draft.find, task.waits_on) if other}
            if waiting := graph.blockers(task, others):
                raise refusal(task, action, f"it waits for {', '.join(waiting)}")
            after = replace(after, clone=self.clone_id)
        if (after.after, after.land_with) != (task.after, task.land_with):
            return draft.relink(after)
        return draft.put(after)

    def _draft(self) -> Draft:
        return Draft(self._branch, self._branch.tip(), self._sealer)

    def _write(self, change: Callable[[Draft], _T], message: str, by: str) -> _T:
        with file_lock(self.paths.state / "board.lock"):
            # Plain git does not take that lock: if it moved the branch, decide again.
            while True:
                draft = self._draft()
                result = change(draft)
                if not draft.files:
                    return result
                if commit := self._branch.commit(draft.base, draft.files, message, by):
                    self._index.committed(draft.base, commit, draft.files)
                    self.watched[0].write_text(commit + "\n")
                    return result


def _subject(action: str, ids: list[str]) -> str:
    verb = action.replace("_", " ").capitalize()
    if len(ids) == 1:
        return f"{verb} {ids[0]}"
    return f"{verb} {plural(len(ids), 'task')}\n\n" + "\n".join(ids)
