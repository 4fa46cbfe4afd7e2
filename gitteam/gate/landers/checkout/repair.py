"""Settles landings that were cut short: at once if only gitteam died, or else in the next run."""

import fcntl
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gitteam.errors import GitteamError
from gitteam.gate.landers.checkout.update import SCRATCH_NAME, CheckoutUpdate
from gitteam.git.repo import Repo
from gitteam.git.worktrees import git_dir_and_head, list_worktrees
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir


@contextmanager
def landing_lock(repo: Repo) -> Iterator[int]:
    """Let one process at a time land or repair. Yield a descriptor that git can inherit."""
    with (private_dir(TeamPaths(repo).shared / "locks") / "landing").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield lock.fileno()
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)


def git_dirs(repo: Repo) -> list[Path]:
    """List the git directory of each worktree."""
    return [repo.common_dir, *repo.common_dir.glob("worktrees/*")]


def worktree_folders(repo: Repo) -> set[Path]:
    folders = {repo.root, *(worktree.folder for worktree in list_worktrees(repo.git))}
    return set(filter(Path.is_dir, folders))


def unfinished_landings(repo: Repo) -> list[Path]:
    """List the scratch folders of landings that are under way or were cut short."""
    return [scratch for each in git_dirs(repo) for scratch in each.glob(f"{SCRATCH_NAME}-*")]


def repair_landings(repo: Repo) -> None:
    """Complete or undo each landing that was cut short. Hold `landing_lock` to call this."""
    if not (unfinished := unfinished_landings(repo)):
        return
    for root in worktree_folders(repo):
        head = git_dir_and_head(repo.git.at(root))
        for scratch in unfinished:
            if not head or not scratch.parent.samefile(head.git_dir):
                continue
            try:
                CheckoutUpdate(repo, root, head.git_dir, scratch).settle(git_was_killed=True)
            except OSError as error:
                raise GitteamError(
                    f"A landing in {root} was cut short, and cannot be repaired yet: {error}",
                    "Remove the cause, and run gitteam again.",
                ) from None


def try_to_repair_landings(repo: Repo) -> None:
    """If the repair fails, work can go on: the next landing waits, and says why."""
    if unfinished_landings(repo):
        with landing_lock(repo), suppress(GitteamError):
            repair_landings(repo)


@contextmanager
def repair_if_killed(repo: Repo) -> Iterator[None]:
    """Have another process repair, unless the block ends well. Until then it is just a shell."""
    repair = (sys.executable, "-P", "-m", __name__, str(repo.root))
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", *repair],
        cwd="/",
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert watcher.stdin
    try:
        yield
    except BaseException:
        watcher.stdin.close()
        # It cannot end before the caller has released the landing lock.
        threading.Thread(target=watcher.wait, daemon=True).start()
        raise
    watcher.communicate(b"done\n")


if __name__ == "__main__":
    repository = Repo.discover(Path(sys.argv[1]))
    with landing_lock(repository):
        repair_landings(repository)
