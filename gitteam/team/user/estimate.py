"""Estimates what a plan will cost, and how many teammates it can keep busy."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from gitteam.board.graph import depth_of_dependants
from gitteam.board.task import Task
from gitteam.config import Config
from gitteam.model.choice import review_model
from gitteam.model.ledger import read_entries
from gitteam.model.prices import Model, Usage
from gitteam.paths import TeamPaths

_ENOUGH_HISTORY = 3
# Assumed, not measured: a task of 30 steps and a review of 8, each step mostly read from the cache.
_STEP = Usage(cache_read_tokens=30_000, cache_write_tokens=2_000, output_tokens=700)
_WORK_STEPS, _REVIEW_STEPS = 30, 8


@dataclass(frozen=True)
class Estimate:
    teammates: int
    cost_usd: float | None
    basis: str

    @property
    def cost_text(self) -> str:
        price = "unknown" if self.cost_usd is None else f"roughly ${self.cost_usd:,.2f}"
        return f"{price} ({self.basis})"


def estimate(paths: TeamPaths, config: Config, tasks: Mapping[str, Task]) -> Estimate:
    todo = [task for task in tasks.values() if not task.finished]
    depth = depth_of_dependants(tasks)
    longest_chain = 1 + max((depth[task.id] for task in todo), default=0)
    each, basis = _cost_of_a_task(paths, config, tasks)
    cost = None if each is None else each * len(todo)
    return Estimate(math.ceil(len(todo) / longest_chain), cost, basis)


def _cost_of_a_task(
    paths: TeamPaths, config: Config, tasks: Mapping[str, Task]
) -> tuple[float | None, str]:
    spent: defaultdict[str, float] = defaultdict(float)
    for call in read_entries(paths.ledger):
        if (task := tasks.get(call["task_id"])) and task.status == "completed" and call["cost_usd"]:
            spent[task.id] += call["cost_usd"]
    if len(spent) >= _ENOUGH_HISTORY:
        basis = f"the mean of this team's {len(spent)} finished tasks"
        return statistics.mean(spent.values()), basis
    work, review = (
        Model.named(name, config.provider).cost_usd(_STEP)
        for name in (config.model, review_model(config))
    )
    if work is None or review is None:
        return None, "a model has no known price"
    basis = f"assuming {_WORK_STEPS} steps of work and {_REVIEW_STEPS} of review for each task"
    return work * _WORK_STEPS + review * _REVIEW_STEPS, basis
