"""What the two ways to run a driver's command have in common."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from gitteam.git.driver_commands import named_paths
from gitteam.sandbox.base import Stdio

_CANNOT_OPEN = re.compile("No such file|not found|Permission denied|Operation not permitted")


class Runner(Protocol):
    @property
    def files(self) -> Path:
        """Commands start in this folder."""

    async def run(self, command: str, stdio: Stdio, *, timed: bool = True) -> int: ...

    def names_a_withheld_file(self, errors: str) -> bool:
        """Tell whether a command complained of a file that it would find if the user ran it."""


def unopened_files(errors: str, checkout: Path) -> Iterator[Path]:
    """Yield the files that exist, although these errors say that they could not be opened."""
    for line in filter(_CANNOT_OPEN.search, errors.splitlines()):
        # The line starts with the name of the program or script, which does exist.
        subject = re.sub(r"^\S+: (line )?(\d+: )?", "", line)
        yield from filter(os.path.isfile, named_paths(subject, checkout))
