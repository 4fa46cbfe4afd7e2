"""Times the board commands against ClawTeam's, and on boards of different sizes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks.figure import Figure
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths

CLAWTEAM = "clawteam==0.2.0"
TASKS = 1000
ROUNDS = 15
BODY = "Say what is to be done, and how to tell that it has been. " * 4
ADD_CLAWTEAM_TASKS = f"""
from clawteam.team.tasks import TaskStore
for number in range({TASKS}):
    print(TaskStore("bench").create(f"Task {{number}}", {BODY!r}).id)
"""


@dataclass(frozen=True)
class Tool:
    """A program to time. In `commands`, `{id}` is replaced by the id of an unclaimed task."""

    folder: Path
    program: Sequence[str]
    ids: list[str]
    commands: dict[str, str]

    def run(self, label: str) -> bytes:
        words = self.commands[label].format(id=self.ids.pop()).split()
        return subprocess.check_output([*self.program, *words], cwd=self.folder)


def measure(scratch: Path) -> list[Figure]:
    boards = {size: _board(scratch / str(size), size) for size in (100, TASKS, 10_000)}
    ours, largest = _gitteam(boards[TASKS]), _gitteam(boards[10_000])
    claims = _medians([lambda: ours.run("task claim"), lambda: largest.run("task claim")])
    writes = _medians([_writer(boards[100]), _writer(boards[TASKS])])
    return [
        *_against_clawteam(ours, scratch),
        _growth("`task claim`, 10,000 tasks against 1,000", *claims, target=2),
        _growth("A write and a look at the board in a run, 1,000 against 100", *writes, target=1.3),
    ]


def _against_clawteam(ours: Tool, scratch: Path) -> list[Figure]:
    # gitteam pins a typer that starts faster, so ClawTeam is given that one too.
    try:
        clawteams = [
            _clawteam(scratch / "as-installed"),
            _clawteam(scratch / "same-typer", f"typer=={version('typer')}"),
        ]
    except subprocess.CalledProcessError:
        return [
            Figure("Commands against ClawTeam", f"not measured: `pip install {CLAWTEAM}` failed")
        ]
    for tool in (ours, *clawteams):
        assert len(json.loads(tool.run("task list --json"))) == TASKS
    figures = []
    for label in ours.commands:
        own, *theirs = _medians([partial(tool.run, label) for tool in (ours, *clawteams)])
        measured = f"{own:.0f} ms; ClawTeam {theirs[0]:.0f}, or {theirs[1]:.0f} on the same typer"
        what = f"`{label}`, {TASKS:,} tasks"
        figures.append(Figure(what, measured, "faster than ClawTeam", own < min(theirs)))
    return figures


def _growth(what: str, small: float, large: float, target: float) -> Figure:
    measured = f"{large / small:.2f} times ({large:.1f} ms, {small:.1f} ms)"
    return Figure(what, measured, f"at most {target:g}", large / small <= target)


def _medians(actions: Sequence[Callable[[], object]]) -> list[float]:
    """Return each action's median in milliseconds. They alternate, so load affects all alike."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(1 + ROUNDS):
        for action, taken in zip(actions, times, strict=True):
            start = time.perf_counter()
            action()
            taken.append(1000 * (time.perf_counter() - start))
    return [median(taken[1:]) for taken in times]  # The first round is a warm-up.


def _board(root: Path, size: int) -> Board:
    subprocess.run(["git", "init", "-q", root], check=True)
    board = Board(TeamPaths(Repo.discover(root)))
    board.add(*(Task(id="", title=f"Task {number}", body=BODY) for number in range(size)))
    return board


def _writer(board: Board) -> Callable[[], object]:
    ids = iter(board.tasks())
    return lambda: (board.apply(next(ids), "claim", by="ada", owner="ada"), board.tasks())


def _gitteam(board: Board) -> Tool:
    commands = {
        "task list --json": "task list --json",
        "task add": "task add Another",
        "task claim": "task claim {id} --as ada",
        "send": "send lead Hello",
    }
    return Tool(board.paths.repo.root, ["gitteam"], list(board.tasks()), commands)


def _clawteam(folder: Path, *pins: str) -> Tool:
    python = folder / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "-qq", CLAWTEAM, *pins], check=True, stdout=2)
    env = ("env", f"CLAWTEAM_DATA_DIR={folder / 'data'}")
    program = [*env, os.fspath(folder / "bin" / "clawteam")]
    subprocess.check_output([*program, "team", "spawn-team", "bench"])
    commands = {
        "task list --json": "--json task list bench",
        "task add": "task create bench Another",
        "task claim": "task update bench {id} --status in_progress --owner ada",
        "send": "inbox send bench leader Hello",
    }
    ids = subprocess.check_output([*env, python, "-c", ADD_CLAWTEAM_TASKS], text=True).split()
    return Tool(folder, program, ids, commands)
