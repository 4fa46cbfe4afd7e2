"""Notices when a workspace has written too much, and keeps that out of the repository.

What counts is the size of the files that changed since the workspace's first command.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gitteam.sandbox.caps.files import used_space, written_since
from gitteam.sandbox.caps.limits import Caps, describe_size, free_space
from gitteam.text import one_line
from gitteam.workspace.files.slots import Slot

_NAMES_SHOWN = 3


class DiskCap:
    def __init__(self, files: Slot | Path, caps: Caps) -> None:
        """`files` is a plain folder for a sandbox that has no work to save."""
        self._caps = caps
        self._slot = files if isinstance(files, Slot) else None
        self._folder = files.folder if isinstance(files, Slot) else files
        self._counted = (files.tree, files.home) if isinstance(files, Slot) else (files,)
        self._since_ns = 0
        self._temp: Sequence[Path] = ()
        self._used: dict[Path, int] = {}
        self._written = self._growth = 0
        """The disk has had this growth since the last count, by anybody's writes."""
        self._allowed = caps.disk
        """Once over the cap, a command may still run if it adds little, such as `rm`."""

    def start(self, temp: Sequence[Path]) -> None:
        """Count from now on, or go on counting, with a sandbox's temporary folders."""
        self._temp = temp
        self._used = {folder: used_space(folder) for folder in (self._folder, *temp)}
        over_since_ns = self._slot.state.over_cap_since_ns if self._slot else 0
        self._since_ns = over_since_ns or self._since_ns or time.time_ns()
        if over_since_ns:
            self._written = self._size_of_files()
            self._allowed = max(self._caps.disk, self._written + self._caps.disk_step)

    @property
    def is_over(self) -> bool:
        return self._allowed > self._caps.disk

    @property
    def room(self) -> int:
        """At least this much can be written before the cap is reached."""
        return self._allowed - self._written - self._growth

    def may_be_exceeded(self) -> bool:
        """Tell quickly whether the disk has grown enough to make `count` worth its time."""
        before, self._used = self._used, {folder: used_space(folder) for folder in self._used}
        self._growth += max(0, *(self._used[folder] - before[folder] for folder in before))
        if self._growth <= self._caps.disk_step:
            return False
        return self.room < 0 or self._crowds_disk(self._written + self._growth)

    def count(self, unlinked_bytes: Callable[[], int]) -> int | None:
        """Count the files. If they are newly over the cap, record that and return the cap."""
        self._written, self._growth = self._size_of_files() + unlinked_bytes(), 0
        a_little_more = self._written + self._caps.disk_step
        if self._written > self._allowed:
            cap, self._allowed = min(self._allowed, self._caps.disk), a_little_more
            if self._slot:
                self._record_excess(self._slot, cap)
            return cap
        self._allowed = min(self._allowed, a_little_more)
        # When others fill the disk too, what is written may stay, but it must stop growing.
        if not self._crowds_disk(self._written):
            self._allowed = max(self._allowed, self._caps.disk)
        return None

    def _crowds_disk(self, size: int) -> bool:
        with suppress(OSError):  # The workspace was deleted.
            return self._caps.disk_is_default and size > free_space(self._folder)
        return False

    def _size_of_files(self) -> int:
        return written_since(self._since_ns, (*self._counted, *self._temp)).total()

    def _record_excess(self, slot: Slot, cap: int) -> None:
        try:
            slot.update(over_cap_since_ns=self._since_ns, bytes_to_keep=cap // 2)
        except OSError:  # The disk is full.
            slot.state = replace(
                slot.state, over_cap_since_ns=self._since_ns, bytes_to_keep=cap // 2
            )


def why_not_saved(slot: Slot) -> str:
    """Return "" unless the slot went over its cap, and most of that is still there."""
    state = slot.state
    if not state.over_cap_since_ns:
        return ""
    sizes = written_since(state.over_cap_since_ns, (slot.tree, slot.home))
    if sizes.total() <= state.bytes_to_keep:
        slot.update(over_cap_since_ns=0, bytes_to_keep=0)
        return ""
    largest = (
        f"{'~/' if path.parent == slot.home else ''}{one_line(path.name)} ({describe_size(size)})"
        for path, size in sizes.most_common(_NAMES_SHOWN)
        if size
    )
    return (
        f"No work is saved until the new files take less than {describe_size(state.bytes_to_keep)}"
        f", half of the disk cap. Delete what is not needed. The largest: {', '.join(largest)}."
    )
