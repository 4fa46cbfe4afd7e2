"""Reads and writes a team's tasks, notes and remarks. Each change is one commit on its branch."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from gitteam.board.approval import Sealer, approved_fields
from gitteam.board.clone_key import LOST_KEY_FILE, clone_key, read_key
from gitteam.board.draft import Draft
from gitteam.board.index import Index
from gitteam.board.old_tasks import load_without_old_tasks
from gitteam.board.remarks import NOTES_LIST, Remark, in_force, said_during_work
from gitteam.board.sharing.sync import Sharing, SyncResult
from gitteam.board.task import Task
from gitteam.board.tip import BoardBranch
from gitteam.board.transitions import Action, refusal
from gitteam.config import USER
from gitteam.errors import Damaged
from gitteam.paths import TeamPaths
from gitteam.storage import file_lock
from gitteam.text import clipped, plural

_T = TypeVar("_T")

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_ID_SYMBOLS = _ID_LETTERS + "23456789"
_LONGEST_NOTE_REMARK = 8_000


class Board:
    """Many threads and processes can use it at once. Calls block, so async code uses a thread."""

    def __init__(self, paths: TeamPaths) -> None:
        self.paths = paths
        self._branch = BoardBranch(paths)
        self.watched = (self._branch.tip_file,)
        self._sealer = Sealer(clone_key(paths.shared))
        self._index = Index(self._branch, self._sealer)
        self._sharing = Sharing(paths, self._branch, self._sealer)
        self.clone_id = self._sealer.clone_id

    def tasks(self) -> dict[str, Task]:
        """Return the tasks by id, oldest first. Those whose files are broken are left out."""
        return self._index.tasks()

    def leave_out_old_tasks(self) -> Counter[str]:
        """Have `tasks` skip those that finished long ago, and count them by status.

        Call this first, on a board that is only to be shown.
        """
        cache = self.paths.state / "old-tasks-cache.json"
        with suppress(Damaged):  # `tasks` then reads what is left of the board.
            return load_without_old_tasks(self._index, self._branch, cache)
        return Counter()

    @property
    def problems(self) -> list[str]:
        """Describe broken files, dependencies that can never be met, and errors from the remote."""
        problems = self._index.problems() + self._sharing.problems
        if deleted := self._branch.deletion():
            problems.append(f"{deleted.problem} {deleted.fix}")
        if claimed := [task.id for task in self.of_lost_key() if task.status != "pending"]:
            problems.append(
                f"{self.paths.shared / 'clone.key'} was deleted, so this clone no longer holds "
                f"{', '.join(claimed)}. `gitteam doctor --repair` restores claims and approvals."
            )
        return problems

    def get(self, task_id: str) -> Task:
        return self._draft().get(task_id)

    def source(self, task_id: str) -> bytes | None:
        """Return the content of the task's file, even if it is broken."""
        return self._draft().source(task_id)

    def new_id(self) -> str:
        """Return a random id, so that clones need not agree on a counter."""
        generator = random.SystemRandom()
        return generator.choice(_ID_LETTERS) + "".join(generator.choices(_ID_SYMBOLS, k=7))

    def add(self, *tasks: Task, by: str = "user", remarks: Sequence[Remark] = ()) -> list[Task]:
        """Add all of these tasks, each with `remarks`, or none. An empty id is filled in."""
        named = [replace(task, id=task.id or self.new_id()) for task in tasks]

        def change(draft: Draft) -> list[Task]:
            added = draft.add(named)
            for task in added:
                draft.add_remarks(task.id, remarks)
            return added

        return self._write("add", [task.id for task in named], by, change)

    def apply(
        self,
        task_id: str,
        action: Action,
        *,
        by: str,
        attempt: int | None = None,
        check: Callable[[Task], bool] | None = None,
        remarks: Sequence[Remark] = (),
        **changes: Any,
    ) -> Task:
        """Make one transition. Raise Refused unless the status, `attempt` and `check` allow it."""

        def change(draft: Draft) -> Task:
            task = draft.get(task_id)
            changed = draft.apply(task, action, attempt, changes)
            if check and not check(task):
                raise refusal(task, action, "it has changed in the meantime")
            draft.add_remarks(task.id, remarks)
            return changed

        return self._write(action, [task_id], by, change)

    def apply_all(
        self,
        ids: Iterable[str],
        action: Action,
        *,
        by: str,
        remarks: Sequence[Remark] = (),
        **changes: Any,
    ) -> list[Task]:
        """Make the same transition for all of these tasks or for none."""
        unique = list(dict.fromkeys(ids))

        def change(draft: Draft) -> list[Task]:
            tasks = [draft.apply(draft.get(task_id), action, None, changes) for task_id in unique]
            for task in tasks:
                draft.add_remarks(task.id, remarks)
            return tasks

        return self._write(action, unique, by, change)

    def repair(self, task: Task, *, by: str) -> Task:
        """Replace a task whose file can no longer be read."""

        def change(draft: Draft) -> Task:
            if draft.find(task.id):
                raise refusal(task, "edit", "it has been repaired in the meantime")
            return draft.put_with_dependencies(task)

        return self._write("repair", [task.id], by, change)

    def approve(self, shown: Iterable[Task], *, by: str) -> list[Task]:
        """Approve the tasks that the person was shown, except any that were edited since."""
        seen = {task.id: approved_fields(task) for task in shown}

        def change(draft: Draft) -> list[Task]:
            same = (t for t in map(draft.find, seen) if t and approved_fields(t) == seen[t.id])
            return [draft.put(replace(task, approved=True)) for task in same]

        return self._write("approve", list(seen), by, change)

    def of_lost_key(self) -> list[Task]:
        """Return the open tasks that need this clone's deleted key, as that key shows them."""
        if not (key := read_key(self.paths.shared / LOST_KEY_FILE)):
            return []
        old = Sealer(key)
        draft, found = Draft(self._branch, self._branch.tip(), old), []
        for task in self.tasks().values():
            if task.finished or not (before := draft.find(task.id)):
                continue
            if task.owner and task.clone == old.clone_id:
                approved = before.approved or task.approved
                found.append(replace(before, clone=self.clone_id, approved=approved))
            elif before.approved and not task.approved:
                found.append(before)
        return found

    def take_over_from_lost_key(self) -> list[Task]:
        """Renew under the present key the claims, approvals and remarks of the deleted one."""
        names = [task.id for task in self.of_lost_key()]

        def change(draft: Draft) -> list[Task]:
            if key := read_key(self.paths.shared / LOST_KEY_FILE):
                old = Draft(self._branch, draft.base, Sealer(key))
                for list_name, sealed in old.linked_remarks([*names, NOTES_LIST]).items():
                    draft.add_remarks(list_name, sealed)
            return [*map(draft.put, self.of_lost_key())]

        return self._write("repair", names, "gitteam", change)

    def remarks(self, *list_names: str, related: Iterable[str] = ()) -> list[Remark]:
        """Return what holds of these lists, and of those that they link to, oldest first.

        Of the `related` tasks, it adds only what was said while they were worked on.
        """
        draft = self._draft()
        said = {name: said_during_work(draft.stored_remarks(name)[0]) for name in related}
        return in_force(list_names, said | draft.linked_remarks(list_names))

    def unsealed_remarks(self, list_name: str) -> list[Remark]:
        """Return the remarks that came from another clone or from plain git. No model gets them."""
        return self._draft().stored_remarks(list_name)[1]

    def add_remarks(self, list_name: str, *remarks: Remark) -> None:
        """Add those that the list does not have yet. If it has them all, wait for no lock."""
        known = {remark.id for remark in self._draft().stored_remarks(list_name)[0]}
        if new := [remark for remark in remarks if remark.id not in known]:
            self._write(
                "remark on", [list_name], USER, lambda draft: draft.add_remarks(list_name, new)
            )

    def notes(self) -> dict[str, str]:
        return self._index.notes()

    def write_note(self, name: str, text: str, *, by: str, append: bool = False) -> None:
        """Write a note. The person's words are also kept as a remark, which no agent can edit."""

        def change(draft: Draft) -> None:
            draft.write_note(name, text, append)
            if by == USER and "/" not in name:
                said = Remark(
                    kind="note_addition" if append else "note",
                    text=clipped(text, _LONGEST_NOTE_REMARK),
                    about=name.removesuffix(".md"),
                )
                draft.add_remarks(NOTES_LIST, [said])

        self._write("note", [name], by, change)

    @property
    def shared_with(self) -> str | None:
        """Return the name of the remote that has to accept each claim, if the board is shared."""
        return self._sharing.remote_name()

    def sync(self, remote: str | None = None) -> SyncResult:
        """Pull and push the board if it is shared. Naming a remote shares it from now on."""
        name = remote or self.shared_with
        return self._sharing.sync(name, self._locked) if name else SyncResult(set(), set(), [])

    def stop_sharing(self) -> None:
        with self._locked():
            self._sharing.stop()

    def _draft(self) -> Draft:
        return Draft(self._branch, self._branch.tip(), self._sealer)

    def _write(self, action: str, names: list[str], by: str, change: Callable[[Draft], _T]) -> _T:
        """Run `change` on a draft of the board, commit the draft, and return what it returned."""
        verb = action.replace("_", " ").capitalize()
        if len(names) == 1:
            message = f"{verb} {names[0]}"
        else:
            message = f"{verb} {plural(len(names), 'task')}\n\n" + "\n".join(names)
        with self._locked():
            if action == "claim" and (remote := self.shared_with):
                return self._sharing.claim(remote, change, message, by)
            # Plain git ignores this lock, so start again if it has moved the branch meanwhile.
            while True:
                draft = self._draft()
                result = change(draft)
                if not draft.files or self._index.commit(draft, message, by):
                    return result

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the write lock. If the branch moves, wake watchers by writing to `watched`."""
        with file_lock(self._branch.lock_file):
            before = self._branch.tip()
            if not before and (deleted := self._branch.deletion()):
                raise deleted
            try:
                yield
            finally:
                if (tip := self._branch.tip()) and tip != before:
                    self._branch.record(tip)
