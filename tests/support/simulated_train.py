"""The real train with no git and no clock, so that thousands of orders can be tried quickly."""

import asyncio
import random
import selectors
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from gitteam.events import EventLog
from gitteam.gate.base import Landed, Submission, TargetMoved
from gitteam.gate.candidate import Candidate, Change
from gitteam.gate.ci import CIRun
from gitteam.gate.train.entry import CIFailed, ReviewNotPassed, TrainEntry
from gitteam.gate.train.moves import TargetMoves
from gitteam.gate.train.sizing import BatchSizing
from gitteam.gate.train.train import Train
from gitteam.review.base import Review

CI_SECONDS = 60


class _InstantLoop(asyncio.SelectorEventLoop):
    """Skips every wait, and runs what would go to a thread at once."""

    def __init__(self):
        self.now = 0.0
        selector = selectors.SelectSelector()
        selector.select = self._skip
        super().__init__(selector)
        executor = ThreadPoolExecutor()
        executor.submit = self._call
        self.set_default_executor(executor)

    def time(self):
        return self.now

    def _skip(self, timeout):
        assert timeout is not None, "The train waits for nothing."
        self.now += timeout
        return []

    def _call(self, function):
        future = Future()
        future.set_result(function())
        return future


@dataclass
class Simulation:
    """Plays git, CI and the target. A commit and its tree are the names of the changes in it."""

    red: set
    seed: int
    review_seconds: float
    tip_commit: str = "start"
    runs: list = field(default_factory=list)
    """Each run that started, even if it was cancelled."""
    passed: set = field(default_factory=set)
    moves: list = field(default_factory=list)
    seconds: float = 0
    target = "main"
    lands_batches = True
    batches_per_move = 1

    def __post_init__(self):
        self._chance = random.Random(self.seed)

    def build(self, change, onto):
        commit = f"{onto} {change.submission.task_id}"
        return Candidate(commit, commit, onto, onto)

    async def run_candidate(self, candidate, *task_ids):
        if candidate.tree not in self.passed:
            self.runs.append(task_ids)
            await asyncio.sleep(CI_SECONDS * self._chance.uniform(0.8, 1.2))
            if self.red.isdisjoint(candidate.tree.split()):
                self.passed.add(candidate.tree)
        outcome = "green" if candidate.tree in self.passed else "red"
        return CIRun(tree=candidate.tree, command="check", outcome=outcome, log=Path())

    async def tip(self):
        return self.tip_commit

    async def land(self, landing):
        if landing.parent != self.tip_commit:
            return TargetMoved()
        self.tip_commit = landing.commit
        self.moves.append(landing.commit)
        return Landed(landing)

    async def deliver(self, train, name, delay):
        async def review():
            if self.review_seconds:
                await asyncio.sleep(self.review_seconds * self._chance.uniform(0.5, 1.5))
            return Review(verdict="SHIP", summary="")

        async def record(landing):
            return None

        await asyncio.sleep(delay)
        change = Change(Submission(task_id=name, commit=name, message="", title=""), "start")
        entry = TrainEntry(change, record, review)
        if isinstance(result := await train.process(entry), ReviewNotPassed):
            await entry.start_review()  # As the gate does for a change that was overtaken.
            result = await train.process(entry)
        await entry.start_review()
        assert isinstance(result, CIFailed if name in self.red else Landed), (name, result)


def simulate(changes, red=(), *, ci_batch, ci_parallel=2, seed=0, review_seconds=0, apart=0.01):
    """Submit the changes 0, 1, ... some seconds `apart`, and check that exactly `red` stay out."""
    simulation = Simulation({str(number) for number in red}, seed, review_seconds)

    async def submit_all():
        lock = SimpleNamespace(try_acquire=lambda: True, is_wanted=bool, release=bool)
        sizing = BatchSizing(ci_batch, ci_parallel)
        train = Train(simulation, simulation, sizing, simulation, lock, TargetMoves(), EventLog())
        deliveries = (simulation.deliver(train, str(n), n * apart) for n in range(changes))
        await asyncio.gather(*deliveries)
        await train.close()

    loop = _InstantLoop()
    try:
        loop.run_until_complete(submit_all())
    finally:
        loop.close()
    simulation.seconds = loop.now
    assert simulation.passed.issuperset(simulation.moves)
    return simulation
