"""Measures gitteam's own time per landed task, with one teammate and an instant model and CI."""

import os
import re
import shutil
import statistics
import tempfile
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task
from gitteam.demo.script import ScriptedReply, call, reviewer, ship, teammate
from tests.support.model_request import RecordedRequest
from tests.support.scripted_model import ScriptedModel

FILES = 50
LINES = 20
MEMORY_FOLDER = Path("/dev/shm")


def measure(scratch: Path) -> list[Figure]:
    """Work on a tmpfs, where forcing to disk costs nothing. `durability` measures that part."""
    if not MEMORY_FOLDER.is_dir() or shutil.disk_usage(MEMORY_FOLDER).free < 2**30:
        return _figures(scratch, "with forcing to disk")
    with tempfile.TemporaryDirectory(prefix="gitteam-bench-", dir=MEMORY_FOLDER) as folder:
        os.environ["GITTEAM_HOME"] = f"{folder}/data"
        return _figures(Path(folder), "without forcing to disk")


def _figures(folder: Path, condition: str) -> list[Figure]:
    commit = git_commit_seconds(folder / "plain")
    few = seconds_per_task(folder / "few", 100)
    many = seconds_per_task(folder / "many", FILES * LINES)
    return [
        Figure(
            f"Own time per landed task, over 100, {condition}",
            f"{few / commit:.0f} times `git commit` ({few * 1000:.0f} and {commit * 1000:.1f} ms)",
            "at most 10",
            few <= 10 * commit,
        ),
        Figure(
            "The same over 1,000",
            f"{many / few:.2f} times that of 100 ({many * 1000:.0f} ms)",
            "at most 1.3",
            many <= 1.3 * few,
        ),
    ]


def git_commit_seconds(root: Path) -> float:
    workload, times = _workload(root, tasks=1), []
    for number in range(100):
        name = _file_of(number)
        (root / name).write_text(f"{number}\n")
        workload.git("add", name)
        times.append(workload.git("commit", "-qm", "Change a file"))
    return statistics.median(times)


def seconds_per_task(root: Path, tasks: int) -> float:
    with ScriptedModel() as model:
        model.on(teammate(), _edit, submit(), by_turn=True)
        model.on(reviewer(), ship(), repeat=True)
        return _workload(root, tasks).run(model) / tasks


def _workload(root: Path, tasks: int) -> Workload:
    """Give each task its own line to edit, so that the repository keeps its size."""
    files = {
        _file_of(first): "".join(f"todo {n};\n\n\n" for n in range(first, FILES * LINES, FILES))
        for first in range(FILES)
    }
    return Workload(root, files, map(task, range(tasks)), ci="true", teammates=1, budget_usd=1000)


def _edit(request: RecordedRequest) -> ScriptedReply:
    number = int(re.findall(r"Job <(\d+)>", request.first_message)[0])
    old, new = f"todo {number};", f"done {number};"
    return call("Edit", file_path=_file_of(number), old_string=old, new_string=new)


def _file_of(number: int) -> str:
    return f"src/{number % FILES}.txt"
