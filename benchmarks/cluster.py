"""Measures how much faster two nodes land tasks than one, when CI slots are the limit."""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.loopback_cluster import ADDRESS, NEEDS, LoopbackCluster, is_available, isolated
from benchmarks.workload import Workload, submit, task, write
from gitteam.agent.wiring import open_workspaces
from gitteam.config import Config
from gitteam.demo.script import reviewer, ship, teammate
from gitteam.git.refs import rev_parse
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.secrets import Secrets
from gitteam.workspace.base import Lease
from tests.support.scripted_model import ScriptedModel

TASKS, TEAMMATES, SLOTS_PER_NODE, CI_SECONDS = 8, 4, 1, 20
TARGET = 1.7
SAMPLES = 9
_WHAT = f"Two Ray nodes against one: {TASKS} tasks, one {CI_SECONDS} s CI slot on each node"


def measure(scratch: Path) -> list[Figure]:
    if not is_available():
        return [Figure(_WHAT, f"not measured: it needs {NEEDS}")]
    argv = isolated(sys.executable, "-m", "benchmarks.cluster", str(scratch))
    output = subprocess.check_output(argv, cwd=Path(__file__).parents[1])
    one, two, opening, writing, mebibytes = map(float, output.split())
    measured = f"{one / two:.2f} times as fast ({two:.0f} s against {one:.0f} s)"
    costs = (
        f"{opening:.1f} s to open, {writing * 1000:.0f} ms a checkpointed write, "
        f"{mebibytes:.0f} MiB"
    )
    return [
        Figure(_WHAT, measured, f"at least {TARGET}", one / two >= TARGET),
        Figure(f"A workspace on a Ray node, medians of {SAMPLES}", costs),
    ]


def _seconds_to_land_tasks(root: Path) -> float:
    tasks = [task(number) for number in range(TASKS)]
    workload = Workload(
        root,
        {"start.txt": "start\n"},
        tasks,
        # The check of the base is not timed, so it need not sleep.
        ci=f"if ls [0-9]*.txt; then sleep {CI_SECONDS}; fi",
        ci_parallel=SLOTS_PER_NODE,
        teammates=TEAMMATES,
        cluster=ADDRESS,
    )
    with ScriptedModel() as model:
        model.on(reviewer(), ship(), repeat=True)
        for number, each in enumerate(tasks):
            model.on(teammate(each.body), write(f"{number}.txt"), submit())
        return workload.run(model)


async def _costs_of_a_workspace(root: Path) -> list[float]:
    paths = TeamPaths(Repo.discover(root))
    pool = await open_workspaces(paths, Config(cluster=ADDRESS), Secrets())
    tip, samples = rev_parse(paths.repo.git, "HEAD"), []
    for number in range(SAMPLES):
        began = time.perf_counter()
        workspace = await pool.open(Lease(purpose="task", commit=tip, branch=f"sample-{number}"))
        opened = time.perf_counter()
        await workspace.write("new.txt", b"%d" % number)
        samples.append((opened - began, time.perf_counter() - opened, _mebibytes_of_workers()))
        await workspace.close()
    await pool.close()
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def _mebibytes_of_workers() -> float:
    """Sum the workers' proportional set sizes. Ray names an actor's process after its class."""
    kibibytes = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes().startswith(b"ray::Worker"):
                kibibytes += int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return kibibytes / 1024


if __name__ == "__main__":
    import ray

    with LoopbackCluster() as cluster:
        os.environ.update(cluster.client_env)
        for node in ("one", "two"):
            cluster.add_node(node)
            print(_seconds_to_land_tasks(Path(sys.argv[1], node)))
        print(*asyncio.run(_costs_of_a_workspace(Path(sys.argv[1], "two"))))
        ray.shutdown()
