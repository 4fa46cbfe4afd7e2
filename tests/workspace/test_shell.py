import os
import pty
import subprocess

import pytest

from gitteam.board.board import Board
from gitteam.board.task import Task
from tests.support.project import GITTEAM
from tests.support.workspaces import task


@pytest.fixture
def sandbox():
    return "bubblewrap"


def test_a_command_runs_as_ci_would_run_it(project):
    project.configure(setup="echo made > made")
    result = project.gitteam("shell", "-c", "cat made -; echo $CI; exit 7", stdin="in\n", expect=7)
    assert result.stdout == "made\nin\ntrue\n"
    assert not (project.root / "made").exists()


async def test_a_tasks_shell_saves_its_changes_unless_a_teammate_is_at_work(project, open_pool):
    Board(project.paths).add(Task(id="a", title="A task"))
    project.gitteam("shell", "a", "-c", "echo mine > file")
    teammate = await (await open_pool()).open(task(project))
    result = project.gitteam("shell", "a", "-c", "cat file; echo lost > file")
    assert result.stdout == "mine\n" and "changes are not kept" in result.stderr
    assert await teammate.read("file") == b"mine\n"


def test_ctrl_c_on_a_terminal_stops_the_command_and_not_the_shell(project):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*GITTEAM, "shell"], cwd=project.root, **streams) as shell:
        os.close(theirs)
        for prompt, keys in (
            (b"$ ", b"sh -c 'echo $((6*7))!; exec sleep 200'\n"),
            (b"42!", b"\x03"),
            (b"$ ", b"exit 5\n"),
        ):
            screen = b""
            while prompt not in screen:
                screen += os.read(ours, 4096)
            os.write(ours, keys)
    os.close(ours)
    assert shell.returncode == 5
