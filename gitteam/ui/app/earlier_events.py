"""Reads only as much of the event log's past as the app shows."""

import json
import mmap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gitteam import events as ev
from gitteam.records import parse_record
from gitteam.ui.app.paragraphs import RECENT
from gitteam.ui.history import History

_WINDOW_BYTES = (250_000, 1_000_000, 4_000_000, 16_000_000)
_NEVER_ON_THE_OVERVIEW = tuple(
    f'"type": "{kind.__name__}"'.encode()
    for kind in (ev.ToolStarted, ev.ToolFinished, ev.ModelCalled, ev.MemberChanged)
)
_TYPE_IS_WITHIN_BYTES = 60


@dataclass
class EarlierEvents:
    """Adds the events before byte `end` of the log to a history. Its calls block."""

    log: Path
    end: int
    _tasks_added: set[str] = field(default_factory=set)

    def recent_history(self) -> History:
        """Read back until the chat's page is full. No task has its events yet."""
        history = History()
        for size in _WINDOW_BYTES:
            history = History()
            history.add_to_topics(self._parse(self._last_lines(size)))
            if len(history.chat) >= RECENT or size >= self.end:
                break
        return history

    def add_task(self, history: History, task_id: str) -> None:
        if task_id not in self._tasks_added:
            self._tasks_added.add(task_id)
            lines = self._lines_with(json.dumps(task_id).encode())
            history.add_earlier(task_id, self._parse(lines))

    def _last_lines(self, size: int) -> list[bytes]:
        """The first may be only the end of a line, which is then skipped as a damaged one is."""
        with suppress(FileNotFoundError), self.log.open("rb") as file:
            start = file.seek(max(self.end - size, 0))
            return [line for line in file.read(self.end - start).split(b"\n") if _is_shown(line)]
        return []

    def _lines_with(self, mark: bytes) -> Iterator[bytes]:
        with (
            suppress(OSError, ValueError),  # The log may be missing, empty or too large to map.
            self.log.open("rb") as file,
            mmap.mmap(file.fileno(), self.end, access=mmap.ACCESS_READ) as data,
        ):
            while (found := data.find(mark, data.tell(), self.end)) >= 0:
                data.seek(data.rfind(b"\n", 0, found) + 1)
                yield data.readline()

    def _parse(self, lines: Iterable[bytes]) -> Iterator[ev.Event]:
        records = (parse_record(line, ev.VERSION, self.log) for line in lines)
        return filter(None, map(ev.parse_event, records))


def _is_shown(line: bytes) -> bool:
    start = line[:_TYPE_IS_WITHIN_BYTES]
    return not any(mark in start for mark in _NEVER_ON_THE_OVERVIEW)
