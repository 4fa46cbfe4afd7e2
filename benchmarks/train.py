"""Compares a team's time with the least time that its models and its CI need."""

import math
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task, write
from gitteam.demo.script import reviewer, ship, teammate
from tests.support.scripted_model import ScriptedModel

TASKS, TEAMMATES = 16, 4
MODEL_SECONDS, REVIEW_SECONDS, CI_SECONDS = 4, 2, 4
RED_ONCE = (2, 9)
CHAIN = (12, 13, 14, 15)


def measure(scratch: Path) -> list[Figure]:
    return [
        _figure("16 independent tasks, `ci_parallel = 4`", scratch / "plain", target=1.15),
        _figure("The same with `ci_parallel = 1`", scratch / "serial", ci_parallel=1),
        _figure("With two changes red once", scratch / "red", target=1.4, red=RED_ONCE),
        _figure("With a chain of four tasks", scratch / "chain", target=1.4, chain=CHAIN),
        _figure("With both", scratch / "both", target=1.4, red=RED_ONCE, chain=CHAIN),
    ]


def minimum_seconds(red: tuple[int, ...], chain: tuple[int, ...]) -> int:
    """Return the teammates' time plus one CI run, or the chained tasks' time if that is longer."""
    tasks_per_teammate = math.ceil((TASKS + len(red)) / TEAMMATES)
    return max(
        tasks_per_teammate * MODEL_SECONDS + CI_SECONDS, len(chain) * (MODEL_SECONDS + CI_SECONDS)
    )


def _figure(
    what: str,
    root: Path,
    *,
    target: float | None = None,
    ci_parallel: int = 4,
    red: tuple[int, ...] = (),
    chain: tuple[int, ...] = (),
) -> Figure:
    tasks = [task(n, after=(f"t{n - 1}",) if n in chain[1:] else ()) for n in range(TASKS)]
    ci = f"sleep {CI_SECONDS}; ! grep -q broken *.txt"
    workload = Workload(
        root, {"start.txt": "start\n"}, tasks, ci=ci, ci_parallel=ci_parallel, teammates=TEAMMATES
    )
    with ScriptedModel() as model:
        model.on(reviewer(), ship().after(REVIEW_SECONDS), repeat=True)
        for number in range(TASKS):
            for state in ("broken", "done") if number in red else ("done",):
                edit = write(f"{number}.txt", f"{number} is {state}\n").after(MODEL_SECONDS)
                model.on(teammate(tasks[number].body), edit, submit())
        seconds = workload.run(model)
    least = minimum_seconds(red, chain)
    measured = f"{seconds / least:.2f} times the {least} s floor ({seconds:.1f} s)"
    if target is None:
        return Figure(what, measured)
    return Figure(what, measured, f"at most {target}", seconds <= target * least)
