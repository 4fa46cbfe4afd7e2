"""A piece of damage with its repair, and the folder that keeps whatever a repair replaces."""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gitteam.errors import Damaged
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir, sync_path
from gitteam.team.state.run_info import active_run


class Backup:
    def __init__(self, paths: TeamPaths) -> None:
        self._git_dir = paths.repo.common_dir
        # Two repairs in one second must not overwrite each other's copies.
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        self.folder = paths.state / "replaced" / name

    def copy(self, file: Path) -> None:
        """Keep a copy of a file of the git directory, if it exists, and force it to disk."""
        if file.is_file():
            kept = shutil.copyfile(file, self._place_for(file))
            sync_path(kept)
            sync_path(kept.parent)

    def move(self, file: Path) -> None:
        """Unlike a copy, this also works for a file that is huge or cannot be read."""
        if os.path.lexists(file):
            kept = shutil.move(file, self._place_for(file))
            sync_path(Path(kept).parent)

    def copy_ref(self, ref: str) -> None:
        self.copy(self._git_dir / ref)
        self.copy(self._git_dir / "logs" / ref)

    def _place_for(self, file: Path) -> Path:
        kept = self.folder / file.relative_to(self._git_dir)
        return private_dir(kept.parent) / kept.name


@dataclass(frozen=True)
class DamageFinding:
    problem: str
    repair: Callable[[Backup], str]
    """Makes the repair, and says what it did and what is lost."""


def set_aside(file: Path, problem: str, consequence: str) -> DamageFinding:
    """Describe damage that is repaired by removing the file."""

    def repair(backup: Backup) -> str:
        backup.move(file)
        return f"It is set aside. {consequence}"

    return DamageFinding(f"{file} {problem}.", repair)


def is_damaged(read: Callable[[], object]) -> bool:
    try:
        read()
    except Damaged:
        return True
    return False


def is_being_written(paths: TeamPaths) -> bool:
    """A repair holds the run's lock too, and writes nothing meanwhile."""
    run = active_run(paths)
    return run is not None and run.pid != os.getpid()
