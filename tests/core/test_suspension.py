"""Time spent suspended is not a time-out."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from gitteam.git import process
from gitteam.git.command import GitError
from tests.support.project import GITTEAM
from tests.support.team import add_easy_task, landed_files, make_team


def family_of(pid):
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in children.read_text().split():
                yield from family_of(int(child))


@contextmanager
def suspended(pid):
    """Stop a process and all its descendants."""
    stopped = []
    try:
        for each in family_of(pid):
            with suppress(ProcessLookupError):
                os.kill(each, signal.SIGSTOP)
                stopped.append(each)
        yield
    finally:
        for each in stopped:
            with suppress(ProcessLookupError):
                os.kill(each, signal.SIGCONT)


def test_ci_that_was_suspended_for_longer_than_its_limit_passes(project, model, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    project.configure(ci=f"test ! -e a.txt || cat {pipe}", ci_timeout=3, sandbox="none", setup="")
    add_easy_task(make_team(project), model, "a")

    with subprocess.Popen([*GITTEAM, "run", "--yes"], cwd=project.root) as run, pipe.open("w"):
        with suspended(run.pid):
            time.sleep(3.2)
        time.sleep(0.3)

    assert (run.returncode, landed_files(project)) == (0, {"a.txt"})


def test_git_that_was_suspended_for_longer_than_its_limit_gets_all_its_input(project, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    project.git("config", "alias.count", f"!cat {pipe}; wc -c")
    script = (
        "from gitteam.git import process, repo\n"
        "print(process.run(repo.Repo.discover().git.with_timeout(2), 'count', stdin=bytes(10**6)))"
    )

    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE) as child:
        with pipe.open("w"):
            time.sleep(0.1)
            with suspended(child.pid):
                time.sleep(2.1)
            time.sleep(0.2)
        assert int(child.stdout.read()) == 10**6


def test_git_that_hangs_or_is_killed_is_an_error(project):
    project.git("config", "alias.hang", "!sleep 500")
    project.git("config", "alias.die", "!kill -9 $PPID")

    with pytest.raises(GitError, match=r"did not finish in 0\.1 s"):
        process.optional(project.repo.git.with_timeout(0.1), "hang")
    with pytest.raises(GitError, match="killed by signal 9"):
        process.optional(project.repo.git, "die")
