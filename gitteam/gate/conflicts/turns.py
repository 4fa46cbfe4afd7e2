"""Makes changes that conflict take turns.

A change that conflicts with the target joins a line, with its conflicted files. Any change that
touches such a file waits until that one has left the line. A change in the line waits only for
those that joined before it, so no two wait for each other.
"""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Turns:
    _line: dict[str, set[str]] = field(default_factory=dict)
    """Maps task ids to conflicted files, in the order in which the tasks joined."""
    _landing: dict[str, Set[str]] = field(default_factory=dict)
    _in_gate: set[str] = field(default_factory=set)
    _kept: Set[str] = frozenset()
    _changed: asyncio.Event = field(default_factory=asyncio.Event)

    def keep_places(self, conflicted: Mapping[str, Iterable[str]]) -> None:
        """Let only these tasks stay in line outside the gate. One with files joins it if need be.

        The caller names the tasks that are making progress, since others would be waited for in
        vain. Unless this is called, a change loses its place when it leaves the gate.
        """
        self._kept = set(conflicted)
        for task_id, files in conflicted.items():
            if files:
                self.join(task_id, files)
        self._drop_absent()

    @contextmanager
    def in_gate(self, task_id: str) -> Iterator[None]:
        self._in_gate.add(task_id)
        try:
            yield
        finally:
            self._in_gate.discard(task_id)
            self.end_landing(task_id)
            self._drop_absent()

    def join(self, task_id: str, files: Iterable[str]) -> None:
        self._line.setdefault(task_id, set()).update(files)

    def begin_landing(self, task_id: str, touched: Set[str]) -> bool:
        """Return False if the change has to wait for its turn instead."""
        if self.ahead_of(task_id, touched):
            return False
        self._landing[task_id] = touched
        return True

    def end_landing(self, task_id: str) -> None:
        if self._landing.pop(task_id, None) is not None:
            self._wake_waiting()

    def ahead_of(self, task_id: str, touched: Set[str]) -> str | None:
        """Name the first task in line that a change to these files has to wait for."""
        for other, files in self._line.items():
            if other == task_id:
                break
            if not touched.isdisjoint(files):
                return other
        return None

    def must_wait(self, task_id: str, touched: Set[str]) -> bool:
        # A landing that has begun cannot be stopped, and would outdate a resolution at once.
        conflicted = self._line.get(task_id, set())
        is_changing = any(not conflicted.isdisjoint(files) for files in self._landing.values())
        return is_changing or bool(self.ahead_of(task_id, touched))

    async def wait(self, task_id: str, touched: Set[str]) -> None:
        while self.must_wait(task_id, touched):
            await self._changed.wait()

    def _drop_absent(self) -> None:
        for task_id in self._line.keys() - self._in_gate - self._kept:
            del self._line[task_id]
            self._wake_waiting()

    def _wake_waiting(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
