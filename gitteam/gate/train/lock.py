"""Lets only one train at a time work on a target, across processes."""

from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

from gitteam.storage import file_lock


class TargetLock:
    """Makes processes take turns: a process must lock `.next` before it may lock `.train`.

    So the holder of `.train` can see that another process waits, and cannot overtake it.
    """

    def __init__(self, folder: Path, target: str) -> None:
        self._train_file = folder / f"{quote(target, safe='')}.train"
        self._next_file = self._train_file.with_suffix(".next")
        self._train_lock = ExitStack()
        self._next_lock = ExitStack()
        self._is_next = False

    def try_acquire(self) -> bool:
        """Try without blocking. A caller that got `.next` stays next until it calls `release`."""
        try:
            if not self._is_next:
                self._next_lock.enter_context(file_lock(self._next_file, wait=False))
                self._is_next = True
            self._train_lock.enter_context(file_lock(self._train_file, wait=False))
        except BlockingIOError:
            return False
        self._next_lock.close()
        self._is_next = False
        return True

    def is_wanted(self) -> bool:
        with suppress(BlockingIOError), file_lock(self._next_file, wait=False):
            return False
        return True

    def release(self) -> None:
        self._train_lock.close()
        self._next_lock.close()
        self._is_next = False
