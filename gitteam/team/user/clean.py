"""`gitteam clean`: removes the idle workspaces and old CI logs of a team that is not running."""

import time
from pathlib import Path

from gitteam.errors import Refused
from gitteam.paths import TeamPaths
from gitteam.team.state.run_info import active_run, only_run
from gitteam.workspace.cleanup import CleanupResult, remove_idle_workspaces


def clean(paths: TeamPaths, log_days: float) -> tuple[list[CleanupResult], list[Path]]:
    """Return what became of each idle workspace, and the logs that were removed."""
    if run := active_run(paths):
        raise Refused(
            f"Teammates are at work ({run.name}).",
            "Wait for the run, or end it with `gitteam stop`.",
        )
    with only_run(paths):
        workspaces = remove_idle_workspaces(paths)
        oldest = time.time() - log_days * 86_400
        logs = [log for log in paths.ci_logs.glob("*.log") if log.lstat().st_mtime <= oldest]
        for log in logs:
            log.unlink()
    return workspaces, logs
