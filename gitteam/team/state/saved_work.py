"""Says where the work of an unfinished task is. "Saved" means that it is on the task's branch."""

from pathlib import Path

from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.team.lifecycle.schedule import CLAIMED
from gitteam.workspace.files.slots import Slots


def unsaved_worktrees(paths: TeamPaths) -> dict[str, Path]:
    """Map a branch to the worktree whose work may not be on it yet."""
    return {
        state.branch: folder / "tree"
        for folder, state in Slots(paths).states().items()
        if state.branch and state.unsaved
    }


def where_work_is(paths: TeamPaths, tasks: list[Task]) -> dict[str, str]:
    """Return a sentence for each task that has unsaved work, or is claimed and has saved work."""
    try:
        unsaved = unsaved_worktrees(paths)
        return {task.id: _describe(paths, task, unsaved) for task in tasks}
    except (GitteamError, OSError):
        unknown = f"Its latest work may be on no branch yet. It is under {paths.workspaces}."
        return {task.id: unknown for task in tasks}


def _describe(paths: TeamPaths, task: Task, unsaved: dict[str, Path]) -> str:
    branch = paths.task_branch(task.id)
    if branch in unsaved:
        return f"Its latest work may be on no branch yet. It is in {unsaved[branch]}."
    if task.status in CLAIMED and paths.repo.branch_tip(branch):
        return f"Its work so far is saved on {branch}."
    return ""
