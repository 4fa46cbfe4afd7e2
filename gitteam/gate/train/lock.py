"""One train at a time on a target, across processes, taking turns."""

from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from gitteam.storage import file_lock


class TargetLock:
    """Whoever is next holds a second lock: it tells the holder to drain, and keeps it from
    taking the first again before the turn has passed."""

    def __init__(self, folder: Path, target: str) -> None:
        name = quote(target, safe="")
        self._lock_file = folder / f"{name}.train"
        self._next_file = folder / f"{name}.next"
        self._held = ExitStack()
        self._place_in_line: ExitStack | None = None

    def try_acquire(self) -> bool:
        """Never blocks. A caller that fails keeps its place in line until `release`."""
        self._place_in_line = self._place_in_line or _try_lock(self._next_file)
        if not (self._place_in_line and (held := _try_lock(self._lock_file))):
            return False
        self.release()
        self._held = held
        return True

    def is_wanted(self) -> bool:
        probe = _try_lock(self._next_file)
        if probe:
            probe.close()
        return probe is None

    def release(self) -> None:
        self._held.close()
        if self._place_in_line:
            self._place_in_line.close()
            self._place_in_line = None


def _try_lock(path: Path) -> ExitStack | None:
    stack = ExitStack()
    try:
        stack.enter_context(file_lock(path, wait=False))
    except BlockingIOError:
        return None
    return stack
