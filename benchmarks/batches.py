"""Counts the CI runs that a queue of ready changes takes with `ci_batch = 4`."""

import random
from itertools import combinations
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task, write
from gitteam.demo.script import reviewer, ship, teammate
from gitteam.events import CIStarted
from tests.support.scripted_model import ScriptedModel
from tests.support.simulated_train import simulate

CHANGES, BATCH = 32, 4
MANY_RED, SEEDS = 10, 200
REAL_CHANGES, REAL_CI_SECONDS = 16, 4


def measure(scratch: Path) -> list[Figure]:
    return [
        _worst_case("CI runs for 32 ready changes, two slots, `ci_batch = 4`", reds=0, target=10),
        _worst_case("The same with one red change, in any place", reds=1, target=16),
        _worst_case("With two, in any places", reds=2, target=16),
        _many_red(),
        _real_run(scratch / "run"),
    ]


def _worst_case(what: str, *, reds: int, target: int) -> Figure:
    places = list(combinations(range(CHANGES), reds))
    cases = list(enumerate(places * max(1, SEEDS // len(places))))
    batched = [simulate(CHANGES, red, ci_batch=BATCH, seed=seed) for seed, red in cases]
    single = [simulate(CHANGES, red, ci_batch=1, seed=seed) for seed, red in cases]
    most = max(len(each.runs) for each in batched)
    time = sum(each.seconds for each in batched) / sum(each.seconds for each in single)
    measured = f"at most {most}, in {time:.2f} times the time without batches"
    return Figure(what, measured, f"at most {target}", most <= target)


def _many_red() -> Figure:
    ratios = []
    for seed in range(SEEDS):
        red = random.Random(seed).sample(range(CHANGES), MANY_RED)
        batched, single = (simulate(CHANGES, red, ci_batch=n, seed=seed) for n in (BATCH, 1))
        ratios.append(len(batched.runs) / len(single.runs))
    measured = f"{sum(ratios) / SEEDS:.2f} times the runs without, at worst {max(ratios):.2f}"
    return Figure(f"With {MANY_RED} red changes", measured, "at most 1.15", max(ratios) <= 1.15)


def _real_run(root: Path) -> Figure:
    tasks = [task(number) for number in range(REAL_CHANGES)]
    settings = {"ci": f"sleep {REAL_CI_SECONDS}", "ci_parallel": 1, "ci_batch": BATCH}
    workload = Workload(root, {"start.txt": "start\n"}, tasks, teammates=len(tasks), **settings)
    with ScriptedModel() as model:
        model.on(reviewer(), ship(), repeat=True)
        for each in tasks:
            model.on(teammate(each.body), write(f"{each.id}.txt"), submit())
        workload.run(model)
    runs = len([run for run in workload.events(CIStarted) if run.task_id])
    return Figure("CI runs for 16 tasks in a real run, one slot", str(runs), "at most 8", runs <= 8)
