"""Estimates what a plan will cost, and how many teammates it can keep busy."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from gitteam.board.graph import depth_of_dependants
from gitteam.board.task import Task
from gitteam.config import Config
from gitteam.model.choice import review_model
from gitteam.model.ledger import entries_by_task, total_of
from gitteam.model.prices import Model, Usage
from gitteam.paths import TeamPaths
from gitteam.text import cost_text

_ENOUGH_HISTORY = 3
# Assumed, not measured: a task of 30 steps and a review of 8, each step mostly read from the cache.
_STEP = Usage(cache_read_tokens=30_000, cache_write_tokens=2_000, output_tokens=700)
_WORK_STEPS, _REVIEW_STEPS = 30, 8


@dataclass(frozen=True)
class Estimate:
    teammates: int
    cost_usd: float | None
    basis: str
    unpriced_tokens: int = 0

    @property
    def cost_text(self) -> str:
        return f"roughly {cost_text(self.cost_usd or 0, self.unpriced_tokens)} ({self.basis})"


def estimate(paths: TeamPaths, config: Config, tasks: Mapping[str, Task]) -> Estimate:
    todo = [task for task in tasks.values() if not task.finished]
    depth = depth_of_dependants(tasks)
    longest_chain = 1 + max((depth[task.id] for task in todo), default=0)
    usd, tokens, basis = _cost_of_a_task(paths, config, tasks)
    cost = None if tokens and not usd else usd * len(todo)
    teammates = math.ceil(len(todo) / longest_chain)
    return Estimate(teammates, cost, basis, round(tokens * len(todo)))


def _cost_of_a_task(
    paths: TeamPaths, config: Config, tasks: Mapping[str, Task]
) -> tuple[float, float, str]:
    """Return the dollars, the tokens that have no known price, and what both rest on."""
    calls = entries_by_task(paths.ledger)
    finished = [task.id for task in tasks.values() if task.status == "completed"]
    spent = [total_of(calls[name]) for name in finished if name in calls]
    if len(spent) >= _ENOUGH_HISTORY:
        usd, tokens = map(statistics.mean, zip(*spent, strict=True))
        return usd, tokens, f"the mean of this team's {len(spent)} finished tasks"
    usd = tokens = 0
    for name, steps in ((config.model, _WORK_STEPS), (review_model(config), _REVIEW_STEPS)):
        if (price := Model.named(name, config.provider).cost_usd(_STEP)) is None:
            tokens += steps * _STEP.total
        else:
            usd += steps * price
    basis = f"assuming {_WORK_STEPS} steps of work and {_REVIEW_STEPS} of review for each task"
    return usd, tokens, basis
