"""Names the files and git refs in which a team keeps its state."""

import os
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gitteam.data_folders import data_folders
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo

DEFAULT_TEAM = "default"
OBJECT_STORE = ".objects"


def template(name: str) -> Path:
    """Return a path in templates/: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent
    shipped = package / "templates"
    return (shipped if shipped.is_dir() else package.parent / "templates") / name


def data_home() -> Path:
    if override := os.environ.get("GITTEAM_HOME"):
        return Path(override).expanduser().resolve()
    from platformdirs.unix import Unix

    # macOS has "Application Support" for this, but many scripts break on a space in their path.
    return Unix("gitteam").user_data_path.resolve()


def _former_data_home() -> Path | None:
    """Return where version 0.1 kept workspaces, if that was somewhere else."""
    if sys.platform != "darwin" or os.environ.get("GITTEAM_HOME"):
        return None
    return (Path.home() / "Library/Application Support/gitteam").resolve()


@dataclass(frozen=True)
class TeamPaths:
    repo: Repo
    team: str = DEFAULT_TEAM

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", self.team, re.ASCII):
            raise GitteamError(
                f"`{self.team}` cannot name a team.", "Use up to 40 letters, digits, `-` and `_`."
            )

    @cached_property
    def shared(self) -> Path:
        """Return the folder that all teams share, which holds the locks on target branches."""
        return self.repo.common_dir / "gitteam" / ".shared"

    @cached_property
    def state(self) -> Path:
        return self.repo.common_dir / "gitteam" / self.team

    @property
    def events(self) -> Path:
        return self.state / "events.jsonl"

    @property
    def ledger(self) -> Path:
        return self.state / "spend.jsonl"

    @property
    def mail(self) -> Path:
        return self.state / "mail"

    @property
    def transcripts(self) -> Path:
        return self.state / "transcripts"

    @property
    def ci_logs(self) -> Path:
        return self.state / "ci"

    @property
    def workspaces(self) -> Path:
        """Return the worktrees' folder, outside the checkout so that the user's tools skip it."""
        return self.workspace_folders[0]

    @cached_property
    def workspace_folders(self) -> list[Path]:
        """Return `workspaces`, and then where that was under earlier values of GITTEAM_HOME."""
        folders = data_folders(self.repo.common_dir, data_home(), _former_data_home())
        return [folder / self.team for folder in folders]

    @property
    def object_store(self) -> Path:
        """Return the folder of the git objects that every team's workspaces may read."""
        return self.workspaces.parent / OBJECT_STORE

    @property
    def board_ref(self) -> str:
        return f"refs/heads/gitteam/{self.team}/board"

    def task_branch(self, task_id: str) -> str:
        return f"gitteam/{self.team}/task/{task_id}"
