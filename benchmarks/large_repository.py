"""Measures the CPU time and the space of a small run in a large repository."""

import os
import resource
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task, write
from benchmarks.worktree_reuse import many_files
from gitteam.demo.script import reviewer, ship, teammate
from tests.support.scripted_model import ScriptedModel

TASKS = 6
TMPFS = Path(os.environ.get("GITTEAM_BENCH_TMPFS", "/dev/shm"))
_SAMPLE_SECONDS = 0.02


class Cost(NamedTuple):
    cpu_seconds: float
    bytes: float


def measure(scratch: Path) -> list[Figure]:
    with tempfile.TemporaryDirectory(dir=TMPFS) as folder:
        os.environ["GITTEAM_HOME"] = f"{folder}/data"
        workload = Workload(Path(folder, "repo"), many_files(), map(task, range(TASKS)), ci="true")
        checkouts = [_cost_of_a_worktree(workload, Path(folder, "worktree")) for _ in range(5)]
        run = _cost_of_a_run(workload)
    cpu, space = map(statistics.median, zip(*checkouts, strict=True))
    what = "Six tasks on three teammates in 20,000 files"
    return [
        Figure(
            f"{what}: CPU time",
            f"{run.cpu_seconds / cpu:.1f} times one `git worktree add` "
            f"({run.cpu_seconds:.1f} and {cpu:.2f} s)",
            "at most 16",
            run.cpu_seconds <= 16 * cpu,
        ),
        Figure(
            f"{what}: peak space",
            f"{run.bytes / space:.1f} times ({run.bytes / 2**20:.0f} and {space / 2**20:.0f} MiB)",
            "at most 4.6",
            run.bytes <= 4.6 * space,
        ),
    ]


def _cost_of_a_worktree(workload: Workload, folder: Path) -> Cost:
    spent = _start_counting()
    workload.git("worktree", "add", "-q", "--detach", str(folder))
    cost = spent()
    workload.git("worktree", "remove", str(folder))
    return cost


def _cost_of_a_run(workload: Workload) -> Cost:
    with ScriptedModel() as model:
        for number in range(TASKS):
            model.on(teammate(task(number).body), write(f"{number}.txt"), submit())
        model.on(reviewer(), ship(), repeat=True)
        spent, peak_bytes = _start_counting(), 0.0
        with workload.running(model) as run:
            while run.poll() is None:
                peak_bytes = max(peak_bytes, spent().bytes)
                time.sleep(_SAMPLE_SECONDS)
    return Cost(spent().cpu_seconds, peak_bytes)


def _start_counting() -> Callable[[], Cost]:
    """Return a function that tells what child processes have spent since this call."""
    before = _total()

    def spent() -> Cost:
        now = _total()
        return Cost(now.cpu_seconds - before.cpu_seconds, now.bytes - before.bytes)

    return spent


def _total() -> Cost:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(children.ru_utime + children.ru_stime, shutil.disk_usage(TMPFS).used)
