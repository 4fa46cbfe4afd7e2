"""The board at one commit, with the changes that are to make the next."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from gitteam.board import graph, taskfile
from gitteam.board.approval import Sealer
from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.git.branch import Branch
from gitteam.text import did_you_mean, one_line


def parse(path: str, data: bytes, sealer: Sealer) -> Task:
    """The task in a file of the board, or an error that names the file."""
    name = path.rpartition("/")[2].removesuffix(".md")
    try:
        task = taskfile.load(data)
        if path != (home := taskfile.path_of(task.id)):
            raise GitteamError(f"Its id is `{task.id}`, which belongs in {home}.")
    except GitteamError as error:
        editable = taskfile.is_id(name) and path == taskfile.path_of(name)
        repair = f"`gitteam task edit {name}` opens it." if editable else ""
        raise GitteamError(
            f"The task file {path} is broken. {error.problem}",
            f"{error.fix.strip()} {repair}".strip(),
        ) from None
    return sealer.checked(task)


class Draft:
    """Reads only the tasks that it is asked about, so its cost does not grow with the board."""

    def __init__(self, branch: Branch, base: str | None, sealer: Sealer) -> None:
        self.base = base
        self.files: dict[str, bytes] = {}
        self._branch = branch
        self._stored = cache(partial(branch.read, base))
        self._sealer = sealer

    def read(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self._stored(path)

    def write(self, path: str, data: bytes) -> None:
        if data != self.read(path):
            self.files[path] = data

    def source(self, task_id: str) -> bytes | None:
        return self.read(taskfile.path_of(task_id)) if taskfile.is_id(task_id) else None

    def get(self, task_id: str) -> Task:
        if (data := self.source(task_id)) is None:
            raise GitteamError(
                f"There is no task `{one_line(task_id)}`.",
                did_you_mean(task_id, self._ids()) + "`gitteam task list` shows them all.",
            )
        return parse(taskfile.path_of(task_id), data, self._sealer)

    def find(self, task_id: str) -> Task | None:
        """None for a task that is missing or broken."""
        try:
            return self.get(task_id) if self.source(task_id) else None
        except GitteamError:
            return None

    def put(self, task: Task) -> Task:
        """Store a task, and return it as it will be read back."""
        task = replace(task, title=" ".join(filter(None, map(str.strip, task.title.splitlines()))))
        taskfile.validate(task)
        try:
            stored = replace(taskfile.load(taskfile.dump(task)), approved=task.approved)
        except GitteamError as error:
            problem = f"Task {task.id} cannot be saved. {error.problem}"
            raise GitteamError(problem, error.fix) from None
        stored = self._sealer.sealed(stored)
        self.write(taskfile.path_of(task.id), taskfile.dump(stored))
        return stored

    def add(self, tasks: Sequence[Task]) -> list[Task]:
        new = {}
        for task in tasks:
            if self.source(task.id) is not None:
                raise GitteamError(
                    f"There is already a task `{task.id}`.", "Choose another id, or give none."
                )
            new[task.id] = self.put(task)
        # Only once all are there, since one may wait for a later one.
        linked = [self._link(task) for task in new.values() if task.waits_on or task.parent]
        new.update((task.id, task) for task in linked)
        parents = [self._adopt(task.parent, task.id) for task in linked if task.parent]
        new.update((parent.id, parent) for parent in parents if parent.id in new)
        # Only a parent can lead back to a new task, so without one the old need not be read.
        graph.check_no_cycle(graph.reachable(new, self.find) if parents else new)
        for task in linked:
            graph.check_partner_can_land(task, self.find)
        return list(new.values())

    def relink(self, task: Task) -> Task:
        """Store a task whose dependencies have changed."""
        task = self._link(task)
        graph.check_no_cycle(graph.reachable([task.id], self.find))
        graph.check_partner_can_land(task, self.find)
        return task

    def _link(self, task: Task) -> Task:
        """Refuses an unknown id, and spells the known ones as their tasks do."""
        if task.land_with and "research" in (task.type, self.get(task.land_with).type):
            raise GitteamError(
                f"`{task.title}` cannot land with {task.land_with}: research makes no commit.",
                "Make it wait for that task with `after` instead.",
            )
        return self.put(
            replace(
                task,
                after=tuple(dict.fromkeys(self.get(other).id for other in task.after)),
                land_with=task.land_with and self.get(task.land_with).id,
                parent=task.parent and self.get(task.parent).id,
            )
        )

    def _adopt(self, parent_id: str, child_id: str) -> Task:
        parent = self.get(parent_id)
        return self.put(replace(parent, children=(*parent.children, child_id)))

    def _ids(self) -> list[str]:
        paths = [*self._branch.changes(None, self.base, taskfile.FOLDER), *self.files]
        return [path.rpartition("/")[2].removesuffix(".md") for path in paths]
