"""Measures how soon a teammate starts its second task in a large repository."""

import statistics
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task, write
from gitteam.demo.script import reviewer, ship, teammate
from gitteam.events import TaskChanged
from tests.support.scripted_model import ScriptedModel

FILES = 20_000


def measure(scratch: Path) -> list[Figure]:
    return [
        _figure("after its first has landed", scratch / "after", after=("t0",)),
        _figure("while its first is in the gate", scratch / "beside", after=()),
    ]


def many_files() -> dict[str, str]:
    return {f"src/{n // 100}/{n}.txt": f"This is file {n}.\n" * 20 for n in range(FILES)}


def _figure(when: str, root: Path, after: tuple[str, ...]) -> Figure:
    first, second = task(0), task(1, after)
    workload = Workload(root, many_files(), [first, second], ci="true", teammates=1)
    fresh = statistics.median(
        workload.git("worktree", "add", "-q", "--detach", f"{root}-{n}") for n in range(3)
    )
    with ScriptedModel() as model:
        model.on(teammate(first.body), write("first.txt").after(10), submit())
        model.on(teammate(second.body), write("second.txt"), submit())
        model.on(reviewer(), ship(), repeat=True)
        workload.run(model)
    claimed = next(
        event.time
        for event in workload.events(TaskChanged)
        if (event.task_id, event.status) == (second.id, "in_progress")
    )
    seconds = next(filter(teammate(second.body), model.requests)).time - claimed
    return Figure(
        f"A second task in 20,000 files, {when}: claim to first request",
        f"{seconds / fresh:.2f} times a fresh `git worktree add` ({seconds:.2f} and {fresh:.2f} s)",
        "at most 0.25",
        seconds <= fresh / 4,
    )
