"""Tells the user's own set-up from what agents have added to it. Its calls block."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

from gitteam.config import Config
from gitteam.git import objects, refs
from gitteam.git.config import GITTEAM_IDENTITY
from gitteam.git.earlier_files import tree_without
from gitteam.git.history import TASK_TRAILER
from gitteam.git.repo import Repo

# A task's own branch has an agent's commits without the trailer.
_TEAM_BRANCHES = "gitteam/"


class UsersFiles(NamedTuple):
    commit: str
    tree: str
    tip: str
    """This is the target's commit, with the tasks' changes."""


def users_files(repo: Repo, target: str | None) -> UsersFiles | None:
    """Take the target's files, but each that a task changed as it was before the first such task.

    Set-up can run any file, so it is not enough that no task changed the scripts that it names.
    """
    if target and not target.startswith(_TEAM_BRANCHES):
        for ref in (f"refs/heads/{target}", f"refs/remotes/origin/{target}"):
            if tip := refs.commit_of(repo.git, ref):
                return _without_tasks(repo, tip)
    branch = repo.default_branch()
    tip = repo.branch_tip(branch) if branch else None
    return _without_tasks(repo, tip) if tip else None


def is_users_command(repo: Repo, config: Config) -> bool:
    """A detected set-up command quotes the checkout's files, such as the names of packages."""
    if not (config.setup and config.detected and config.detected.setup):
        return True
    if (repo.current_branch() or "").startswith(_TEAM_BRANCHES):
        return False
    head = repo.head()
    return _without_tasks(repo, head).commit == head


def command_digest(config: Config) -> str:
    return hashlib.sha256((config.setup or "").encode()).hexdigest()[:16]


@lru_cache(maxsize=4)
def _without_tasks(repo: Repo, tip: str) -> UsersFiles:
    # A squash merge on a forge moves the trailer into the middle of the message.
    tree = tree_without(repo.git, tip, f"{TASK_TRAILER}:")
    if tree is None:
        return UsersFiles(tip, refs.tree_of(repo.git, tip), tip)
    git = repo.git.with_settings(*GITTEAM_IDENTITY)
    return UsersFiles(objects.commit_tree(git, tree, "The user's own files\n", tip), tree, tip)
