"""Damage to git's own files: locks, objects, gitteam's spare refs, and a half-updated checkout."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from gitteam.gate.landers.checkout.repair import landing_lock, repair_landings, unfinished_landings
from gitteam.git import integrity
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.team.user.damage.finding import Backup, DamageFinding, set_aside

_LONGEST_LOCK_SECONDS = 2


def stale_locks(paths: TeamPaths) -> Iterator[DamageFinding]:
    """Find the locks on the team's refs that a killed git left. A live git soon frees one."""
    locks = [lock for folder in _ref_folders(paths) for lock in folder.rglob("*.lock")]
    before = {lock: _identity(lock) for lock in locks}
    if locks:
        time.sleep(_LONGEST_LOCK_SECONDS)
    for lock in locks:
        if before[lock] and before[lock] == _identity(lock):
            yield set_aside(lock, "was left by a git that was killed", "Nothing was lost.")


def corrupt_objects(paths: TeamPaths) -> Iterator[DamageFinding]:
    for file in integrity.corrupt_objects(paths.repo.common_dir):
        yield set_aside(file, "is corrupt", "`git fsck` shows whether your own branches need it.")


def broken_spare_refs(paths: TeamPaths) -> Iterator[DamageFinding]:
    """Find broken refs under refs/gitteam/, which only keep commits from being collected."""
    repo = paths.repo
    for file in sorted(repo.common_dir.glob("refs/gitteam/**/*")):
        ref = str(file.relative_to(repo.common_dir))
        if file.is_file() and file.suffix != ".lock" and integrity.is_broken_ref(repo.git, ref):
            yield set_aside(file, "is damaged", "It is written again when it is needed.")


def cut_short_landings(paths: TeamPaths) -> Iterator[DamageFinding]:
    with landing_lock(paths.repo):
        unfinished = unfinished_landings(paths.repo)
    if unfinished:
        problem = "A landing was cut short, so your checkout may be half updated."
        yield DamageFinding(problem, partial(_settle_landings, paths.repo))


def _settle_landings(repo: Repo, _: Backup) -> str:
    with landing_lock(repo):
        repair_landings(repo)
    return "The checkout matches its branch again. Your own edits are as they were."


def _ref_folders(paths: TeamPaths) -> tuple[Path, Path]:
    git_dir = paths.repo.common_dir
    return (git_dir / paths.board_ref).parent, git_dir / "refs/gitteam" / paths.team


def _identity(file: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = file.stat()
        return status.st_ino, status.st_mtime_ns
    return None
