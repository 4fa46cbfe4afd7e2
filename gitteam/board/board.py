"""The team's tasks and notes, on a branch of their own. Each change is one commit."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from gitteam.board import graph, notes
from gitteam.board.approval import Sealer, approved_fields
from gitteam.board.draft import Draft
from gitteam.board.index import Index
from gitteam.board.sharing.sync import Exchange, Sharing
from gitteam.board.task import Task
from gitteam.board.transitions import Action, advance, refusal
from gitteam.git.branch import Branch
from gitteam.paths import TeamPaths
from gitteam.storage import file_lock
from gitteam.text import plural

_T = TypeVar("_T")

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
        self._sharing = Sharing(paths, self._branch, self._sealer)
        self.clone_id = self._sealer.clone_id

    def tasks(self) -> dict[str, Task]:
        """In the order of their creation, without those whose files are broken."""
        return self._index.tasks()

    @property
    def problems(self) -> list[str]:
        """Broken files, dependencies that can never be met, and trouble with the remote."""
        return self._index.problems() + self._sharing.problems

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
            micros = time.time_ns() // 1000
            dated = [replace(t, created=(micros + n) / 1e6) for n, t in enumerate(named)]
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

        return self._write(change, _subject(action, [task_id]), by, action == "claim")

    def apply_all(
        self, ids: Iterable[str], action: Action, *, by: str, **changes: Any
    ) -> list[Task]:
        """Make the same transition for all of them or for none."""
        unique = list(dict.fromkeys(ids))

        def change(draft: Draft) -> list[Task]:
            return [self._advance(draft, draft.get(i), action, None, changes) for i in unique]

        return self._write(change, _subject(action, unique), by, action == "claim")

    def repair(self, task: Task, *, by: str) -> Task:
        """Replace a file that can no longer be read."""

        def change(draft: Draft) -> Task:
            if draft.find(task.id):
                raise refusal(task, "edit", "it has been repaired in the meantime")
            return draft.relink(task)

        return self._write(change, _subject("repair", [task.id]), by)

    def approve(self, shown: Iterable[Task], *, by: str) -> list[Task]:
        """Approve those that still say what the person was shown."""
        seen = {task.id: approved_fields(task) for task in shown}

        def change(draft: Draft) -> list[Task]:
            same = (t for t in map(draft.find, seen) if t and approved_fields(t) == seen[t.id])
            return [draft.put(replace(task, approved=True)) for task in same]

        return self._write(change, _subject("approve", list(seen)), by)

    def notes(self) -> dict[str, str]:
        return self._index.notes()

    def write_note(self, name: str, text: str, *, by: str, append: bool = False) -> None:
        self._write(lambda draft: notes.write(draft, name, text, append), f"Note {name}", by)

    @property
    def shared_with(self) -> str | None:
        """The remote that has to accept each claim."""
        return self._sharing.remote_name()

    def sync(self, remote: str | None = None) -> Exchange:
        """Exchange changes if the board is shared. Naming a remote shares it from now on."""
        name = remote or self.shared_with
        return self._sharing.sync(name, self._locked) if name else Exchange(set(), set(), [])

    def stop_sharing(self) -> None:
        with self._locked():
            self._sharing.stop()

    def _advance(
        self, draft: Draft, task: Task, action: Action, attempt: int | None, changes: dict[str, Any]
    ) -> Task:
        after = advance(task, action, attempt, changes)
        if action == "claim":
            after = self._claimed_here(draft, task, after)
        if (after.after, after.land_with) != (task.after, task.land_with):
            return draft.relink(after)
        return draft.put(after)

    def _claimed_here(self, draft: Draft, task: Task, claimed: Task) -> Task:
        others = {other.id: other for other in map(draft.find, task.waits_on) if other}
        if waiting := graph.blockers(task, others):
            raise refusal(task, "claim", f"it waits for {', '.join(waiting)}")
        partner = others.get(task.land_with or "")
        if partner and not partner.finished and partner.clone != self.clone_id:
            raise refusal(task, "claim", f"it builds on {partner.id}, which is in another clone")
        if task.clone not in (None, self.clone_id):
            # Only the board travels: the commits of the earlier attempt are not here.
            base = None if claimed.base == task.base else claimed.base
            claimed = replace(claimed, base=base, merge=None, submission=None)
        return replace(claimed, clone=self.clone_id)

    def _draft(self) -> Draft:
        return Draft(self._branch, self._branch.tip(), self._sealer)

    def _write(
        self, change: Callable[[Draft], _T], message: str, by: str, is_claim: bool = False
    ) -> _T:
        with self._locked():
            if is_claim and self.shared_with:
                return self._sharing.claim(change, message, by)
            # Plain git does not take that lock: if it moved the branch, decide again.
            while True:
                draft = self._draft()
                result = change(draft)
                if not draft.files or self._index.commit(draft, message, by):
                    return result

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Writers queue here, and watchers are woken if the branch has moved."""
        with file_lock(self.paths.state / "board.lock"):
            before = self._branch.tip()
            try:
                yield
            finally:
                if (tip := self._branch.tip()) != before:
                    self.watched[0].write_text(f"{tip}\n")


def _subject(action: str, ids: list[str]) -> str:
    verb = action.replace("_", " ").capitalize()
    if len(ids) == 1:
        return f"{verb} {ids[0]}"
    return f"{verb} {plural(len(ids), 'task')}\n\n" + "\n".join(ids)
