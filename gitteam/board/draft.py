"""Collects changes to the board in memory, until they are committed together."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from gitteam.board import graph, remarks, taskfile
from gitteam.board.approval import Sealer
from gitteam.board.remarks import Remark
from gitteam.board.task import Task
from gitteam.board.transitions import Action, advance, refusal
from gitteam.errors import GitteamError
from gitteam.git.branch import Branch
from gitteam.text import did_you_mean, one_line

NOTES_FOLDER = "notes"
_NOTE_NAME = re.compile(r"\w[\w.-]{0,79}(?<!\.md)(/\w[\w.-]{0,79})?")


def parse_task_file(path: str, data: bytes, sealer: Sealer) -> Task:
    name = path.rpartition("/")[2].removesuffix(".md")
    try:
        task = taskfile.load(data)
        if path != (expected := taskfile.path_of(task.id)):
            raise GitteamError(f"Its id is `{task.id}`, which belongs in {expected}.")
    except GitteamError as error:
        editable = taskfile.is_id(name) and path == taskfile.path_of(name)
        repair = f"`gitteam task edit {name}` opens it." if editable else ""
        raise GitteamError(
            f"The task file {path} is broken. {error.problem}",
            f"{error.fix.strip()} {repair}".strip(),
        ) from None
    return sealer.verified(task)


class Draft:
    """Shows the board at commit `base` with `files` changed. It reads only the files it needs."""

    def __init__(self, branch: Branch, base: str | None, sealer: Sealer) -> None:
        self.base = base
        self.files: dict[str, bytes] = {}
        self._branch = branch
        self._read_base = cache(partial(branch.read, base))
        self._sealer = sealer

    def source(self, task_id: str) -> bytes | None:
        return self._read(taskfile.path_of(task_id)) if taskfile.is_id(task_id) else None

    def get(self, task_id: str) -> Task:
        if (data := self.source(task_id)) is None:
            stored, _ = self._branch.readable_changes(None, self.base, taskfile.FOLDER)
            paths = [*stored, *self.files]
            ids = (path.rpartition("/")[2].removesuffix(".md") for path in paths)
            raise GitteamError(
                f"There is no task `{one_line(task_id)}`.",
                did_you_mean(task_id, ids) + "`gitteam task list` shows them all.",
            )
        return parse_task_file(taskfile.path_of(task_id), data, self._sealer)

    def find(self, task_id: str) -> Task | None:
        """Like `get`, but return None if the task is missing or broken."""
        try:
            return self.get(task_id) if self.source(task_id) else None
        except GitteamError:
            return None

    def put(self, task: Task) -> Task:
        """Store a task, and return it as it will be read back."""
        title_lines = (line.strip() for line in task.title.splitlines() if line.strip())
        task = replace(task, title=" ".join(title_lines))
        taskfile.validate(task)
        try:
            stored = replace(taskfile.load(taskfile.dump(task)), approved=task.approved)
        except GitteamError as error:
            problem = f"Task {task.id} cannot be saved. {error.problem}"
            raise GitteamError(problem, error.fix) from None
        stored = self._sealer.sealed(stored)
        self._write(taskfile.path_of(task.id), taskfile.dump(stored))
        return stored

    def put_with_dependencies(self, task: Task) -> Task:
        """Store a task whose dependencies have changed, and check that they can be met."""
        task = self.put(self._with_exact_ids(task))
        graph.check_no_cycle(graph.reachable([task.id], self.find))
        graph.check_partner_can_land(task, self.find)
        return task

    def add(self, tasks: Sequence[Task]) -> list[Task]:
        new = {}
        # Each task is a microsecond newer than the one before, so that they keep their order.
        for microseconds, task in enumerate(tasks, start=time.time_ns() // 1000):
            if self.source(task.id) is not None:
                raise GitteamError(
                    f"There is already a task `{task.id}`.", "Choose another id, or give none."
                )
            new[task.id] = self.put(replace(task, created=microseconds / 1e6))
        # Dependencies are looked up only now, since a task may wait for a later one in the list.
        linked = [self.put(self._with_exact_ids(t)) for t in new.values() if t.waits_on or t.parent]
        new.update((task.id, task) for task in linked)
        parents = [self._add_child(task.parent, task.id) for task in linked if task.parent]
        new.update((parent.id, parent) for parent in parents if parent.id in new)
        # An older task can wait for a new one only as its parent. Otherwise none needs reading.
        graph.check_no_cycle(graph.reachable(new, self.find) if parents else new)
        for task in linked:
            graph.check_partner_can_land(task, self.find)
        return list(new.values())

    def apply(
        self, task: Task, action: Action, attempt: int | None, changes: Mapping[str, Any]
    ) -> Task:
        changed = advance(task, action, attempt, changes)
        if action == "claim":
            self._check_can_start(task, may_stack=changed.claimed_by == "run")
            if task.clone not in (None, self._sealer.clone_id):
                # Only the board is shared, so this clone lacks the commits of the earlier attempt.
                base = None if changed.base == task.base else changed.base
                changed = replace(changed, base=base, merge=None, submission=None, summary="")
            changed = replace(changed, clone=self._sealer.clone_id)
        if action == "retry" and graph.why_ruled_out(changed, self.find):
            changed = replace(changed, only_if=None, unless=None)  # The person overrules it.
        if task.status in ("in_progress", "in_review"):
            _check_not_too_late(task, changed)
        if _dependencies(changed) != _dependencies(task):
            return self.put_with_dependencies(changed)
        return self.put(changed)

    def write_note(self, name: str, text: str, append: bool) -> None:
        if not _NOTE_NAME.fullmatch(name := name.removesuffix(".md")):
            raise GitteamError(
                f"`{one_line(name)}` cannot name a note.",
                "Use up to 80 letters, digits, `-`, `_` and `.`, as in `decisions` or `api/users`.",
            )
        path = f"{NOTES_FOLDER}/{name}.md"
        stored = self._read(path) if append else None
        if stored and (earlier := stored.decode("utf-8-sig", "replace").rstrip()):
            text = f"{earlier}\n{text}"
        if len(text) > taskfile.MAX_TEXT:
            raise GitteamError(
                f"The note has {len(text):,} characters; the limit is {taskfile.MAX_TEXT:,}.",
                "Shorten it, or split it into several notes.",
            )
        self._write(path, text.encode(errors="replace"))

    def add_remarks(self, list_name: str, new: Sequence[Remark]) -> None:
        if new:
            path = remarks.path_of(list_name)
            self._write(path, remarks.appended(list_name, self._read(path), new, self._sealer))

    def linked_remarks(self, list_names: Sequence[str]) -> dict[str, list[Remark]]:
        """Return by name the sealed remarks of these lists, and of all that they link to."""
        found, waiting = {}, list(list_names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found[name] = self.stored_remarks(name)[0]
                waiting += [remark.text for remark in found[name] if remark.kind == "link"]
        return found

    def stored_remarks(self, list_name: str) -> tuple[list[Remark], list[Remark]]:
        """Return one list as it is stored: what this clone has sealed, and what it has not."""
        return remarks.load(list_name, self._read(remarks.path_of(list_name)), self._sealer)

    def _check_can_start(self, task: Task, may_stack: bool) -> None:
        others = {other.id: other for other in map(self.find, task.waits_on) if other}
        parent = graph.stack_parent(task, self.find) if may_stack else None
        if parent and parent.clone == self._sealer.clone_id and graph.can_stack(task, self.find):
            return
        if waiting := graph.blockers(task, others):
            raise refusal(task, "claim", f"it waits for {', '.join(waiting)}")
        partner = others.get(task.land_with or "")
        if partner and not partner.finished and partner.clone != self._sealer.clone_id:
            raise refusal(task, "claim", f"it builds on {partner.id}, which is in another clone")

    def _with_exact_ids(self, task: Task) -> Task:
        """Correct the letter case of the ids that the task refers to. Raise if one is unknown."""
        if task.land_with and "research" in (task.type, self.get(task.land_with).type):
            raise GitteamError(
                f"`{task.title}` cannot land with {task.land_with}: research makes no commit.",
                "Make it wait for that task with `after` instead.",
            )
        if task.only_if and task.only_if.lower() == (task.unless or "").lower():
            raise GitteamError(f"`{task.title}` would need {task.only_if} to answer yes and no.")
        return replace(
            task,
            only_if=self._research_id(task.only_if),
            unless=self._research_id(task.unless),
            after=tuple(dict.fromkeys(self.get(other).id for other in task.after)),
            land_with=self.get(task.land_with).id if task.land_with else None,
            parent=self.get(task.parent).id if task.parent else None,
        )

    def _research_id(self, task_id: str | None) -> str | None:
        research = self.get(task_id) if task_id else None
        if research and research.type != "research":
            raise GitteamError(
                f"Task {research.id} is no research task, so it answers neither yes nor no.",
                "Wait for it with `after` instead.",
            )
        return research.id if research else None

    def _add_child(self, parent_id: str, child_id: str) -> Task:
        parent = self.get(parent_id)
        return self.put(replace(parent, children=(*parent.children, child_id)))

    def _read(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self._read_base(path)

    def _write(self, path: str, data: bytes) -> None:
        if data != self._read(path):
            self.files[path] = data


def _dependencies(task: Task) -> tuple[object, ...]:
    return task.after, task.land_with, task.only_if, task.unless


def _check_not_too_late(task: Task, changed: Task) -> None:
    """Refuse an edit to a claimed task that could no longer take effect."""
    fix = f"`gitteam task release {task.id}` makes it pending again."
    if not changed.conditions.items() <= task.conditions.items():
        raise refusal(task, "edit", "it has started, so a condition comes too late", fix)
    if task.status == "in_review" and changed.lenses != task.lenses:
        raise refusal(task, "edit", "its review has begun with other lenses", fix)
