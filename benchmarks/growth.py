"""Measures what must not grow with the team, the board or the history."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task, write
from gitteam.board.board import Board
from gitteam.demo.script import call, reviewer, ship, teammate
from gitteam.events import ChangeLanded, MailSent, RunStarted, ToolFinished
from gitteam.storage import private_dir
from tests.support.scripted_model import ScriptedModel

FILES = {"README.md": "A project.\n"}
EARLIER_RUNS = 2_000


def measure(scratch: Path) -> list[Figure]:
    few, many = (_most_warnings(scratch / f"team-{size}", size) for size in (4, 24))
    small, large = (_board_with_waiting_tasks(scratch / f"board-{n}", n) for n in (20, 10_000))
    short, long = _lines_of_a_run(small), _lines_of_a_run(large)
    before = _status_seconds(small)
    _add_history(small)
    after = _status_seconds(small)
    megabytes = small.paths.events.stat().st_size / 1e6
    return [
        Figure(
            "Most overlap warnings for one teammate, 24 teammates against 4",
            f"{many} against {few}",
            "no more",
            many <= few,
        ),
        Figure(
            "Output of a run that lands two tasks, with 10,000 waiting against 20",
            f"{long} lines against {short}",
            "at most 1.5 times",
            long <= 1.5 * short,
        ),
        Figure(
            f"`status` after {EARLIER_RUNS:,} runs and tasks ({megabytes:.0f} MB of events) "
            "against one",
            f"{after / before:.2f} times ({after * 1000:.0f} and {before * 1000:.0f} ms)",
            "at most 1.3",
            after <= 1.3 * before,
        ),
    ]


def _most_warnings(root: Path, size: int) -> int:
    """Have all teammates write one file, and then take that back and submit another."""
    workload = Workload(root, FILES, map(task, range(size)), ci="true", teammates=size)

    def all_have_written() -> bool:
        return len(workload.events(ToolFinished)) >= size

    with ScriptedModel() as model:
        for number in range(size):
            move = call("Bash", command=f"mv NEWS.md {number}.md").once(all_have_written)
            model.on(teammate(task(number).body), write("NEWS.md"), move + submit())
        model.on(reviewer(), ship(), repeat=True)
        workload.run(model)
    warned = [mail.task_id for mail in workload.events(MailSent) if "also changes" in mail.text]
    return max(map(warned.count, warned))


def _board_with_waiting_tasks(root: Path, count: int) -> Workload:
    waiting = (task(number, after=("t2",)) for number in range(3, count + 3))
    workload = Workload(root, FILES, [task(0), task(1), task(2), *waiting], ci="true")
    Board(workload.paths).apply("t2", "claim", by="ada", owner="ada", claimed_by="person")
    return workload


def _lines_of_a_run(workload: Workload) -> int:
    with ScriptedModel() as model:
        for number in range(2):
            model.on(teammate(task(number).body), write(f"{number}.txt"), submit())
        model.on(reviewer(), ship(), repeat=True)
        output = _gitteam(workload, "run", "--yes", ANTHROPIC_BASE_URL=model.url)
    if len(workload.events(ChangeLanded)) != 2:
        raise RuntimeError(output[-3000:])
    return len(output.splitlines())


def _add_history(workload: Workload) -> None:
    """Repeat the run's events and ledger, and add a read message and a task for each time."""
    paths = workload.paths
    board = Board(paths)
    landed = board.get("t0")
    board.add(*(replace(landed, id=f"earlier-{number}") for number in range(EARLIER_RUNS)))
    run = workload.events(RunStarted)[0].run
    events, ledger = paths.events.read_text(), paths.ledger.read_text()
    earlier = (events.replace(run, f"earlier-{number}") for number in range(EARLIER_RUNS))
    paths.events.write_text("".join([*earlier, events]))
    paths.ledger.write_text(ledger * EARLIER_RUNS)
    message = next(paths.mail.glob("*/*/*.json"))
    read = private_dir(paths.mail / "user" / "read")
    for number in range(EARLIER_RUNS):
        shutil.copy(message, read / f"{number}.json")


def _status_seconds(workload: Workload) -> float:
    seconds = []
    for _ in range(9):
        started = time.perf_counter()
        _gitteam(workload, "status")
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def _gitteam(workload: Workload, *args: str, **env: str) -> str:
    return subprocess.run(
        [sys.executable, "-m", "gitteam", *args],
        cwd=workload.root,
        env={**os.environ, **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    ).stdout
