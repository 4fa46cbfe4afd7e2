"""A piece of damage with its repair, and the folder that keeps whatever a repair replaces."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gitteam.paths import TeamPaths
from gitteam.storage import private_dir


class Backup:
    def __init__(self, paths: TeamPaths) -> None:
        self._git_dir = paths.repo.common_dir
        self.folder = paths.state / "replaced" / time.strftime("%Y%m%d-%H%M%S")

    def copy(self, file: Path) -> None:
        """Keep a copy of a file of the git directory, if it exists."""
        if file.is_file():
            kept = self.folder / file.relative_to(self._git_dir)
            private_dir(kept.parent)
            shutil.copyfile(file, kept)

    def move(self, file: Path) -> None:
        self.copy(file)
        file.unlink(missing_ok=True)

    def copy_ref(self, ref: str) -> None:
        self.copy(self._git_dir / ref)
        self.copy(self._git_dir / "logs" / ref)


@dataclass(frozen=True)
class Finding:
    problem: str
    repair: Callable[[Backup], str]
    """Makes the repair, and says what it did and what is lost."""


def set_aside(file: Path, problem: str, consequence: str) -> Finding:
    """Describe damage that is repaired by removing the file."""

    def repair(backup: Backup) -> str:
        backup.move(file)
        return f"It is set aside. {consequence}"

    return Finding(f"{file} {problem}.", repair)
