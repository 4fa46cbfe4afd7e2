"""Runs `gitteam undo` for a typed command. It has a process of its own, as it has a gate."""

import subprocess
import sys

from gitteam.errors import Refused
from gitteam.paths import TeamPaths

_FAILURE_LINES = 12


def undo_last_run(paths: TeamPaths, *, confirmed: bool) -> str:
    """Return what was undone or, unless `confirmed`, what would be. It blocks."""
    # -P: nothing is imported from the checkout, where agents' code lands.
    gitteam = [sys.executable, "-P", "-m", "gitteam"]
    result = subprocess.run(
        [*gitteam, "undo", "--team", paths.team, "--yes" if confirmed else "--dry-run"],
        cwd=paths.repo.root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        error = result.stderr.partition("error: ")[2] or result.stderr
        raise Refused("\n".join((result.stdout or error).splitlines()[:_FAILURE_LINES]))
    return result.stdout.strip()
