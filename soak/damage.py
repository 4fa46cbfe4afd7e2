"""Lists what gitteam has stored, and empties, truncates or deletes one of those files."""

import os
from pathlib import Path

from soak.faults import Kind, PointNames, without_ids
from soak.machine import Machine

MOMENTS = ("coder a: model call #3", "coder a: model call #6", "reviewer a: model call #2")
"""When gitteam is killed: with unsaved work, after the send-back, and during the last review."""

_BOARD, _BRANCH = "gitteam/default/board", "gitteam/default/task/a"
_OBJECTS = {
    "the board's commit": _BOARD,
    "the board's tree": f"{_BOARD}^{{tree}}",
    "task a's commit": _BRANCH,
    "task a's edited file": f"{_BRANCH}:a-edited.txt",
}


def stored_files(machine: Machine) -> dict[str, Path]:
    """Map a name that is the same in every run to each file. A worktree's files are left out."""
    git_dir, names, found = machine.checkout / ".git", PointNames(), {}
    files = [
        *git_dir.glob("gitteam/**/*"),
        *git_dir.glob("refs/heads/gitteam/**/*"),
        *git_dir.glob("logs/refs/heads/gitteam/**/*"),
        *(path for depth in ("*", "*/*", "*/*/*", "*/*/*/*") for path in machine.data.glob(depth)),
    ]
    for path in sorted(filter(os.path.isfile, files)):
        name = without_ids(str(path.relative_to(machine.disk)))
        found[names.next(name.removeprefix("project/.git/"))] = path
    for name, revision in _objects(machine).items():
        id = machine.git("rev-parse", "-q", "--verify", revision, check=False)
        if id and (path := git_dir / "objects" / id[:2] / id[2:]).exists():
            found[name] = path
    return found


def _objects(machine: Machine) -> dict[str, str]:
    board_files = machine.git("ls-tree", "-r", "--name-only", _BOARD).splitlines()
    return _OBJECTS | {f"the board's {name}": f"{_BOARD}:{name}" for name in board_files}


def apply(kind: Kind, path: Path) -> bool:
    """Damage the file, and return whether that changed anything."""
    size = path.stat().st_size
    if kind == Kind.STORED_DELETE:
        path.unlink()
        return True
    os.truncate(path, size // 2 if kind == Kind.STORED_TRUNCATE else 0)
    return size > 0
