"""Retries, remembered passes and events serve any CIRunner."""

import hashlib
import json
from contextlib import asynccontextmanager
from dataclasses import replace

from gitteam.events import CIFinished
from gitteam.git.refs import tree_of


class ListedOutcomes:
    """A runner that needs no workspace: it gives the listed outcomes in turn."""

    def __init__(self, *outcomes):
        self.outcomes = list(outcomes)

    def environment(self):
        return ["listed"]

    @asynccontextmanager
    async def test(self, commit, run):
        yield replace(run, outcome=self.outcomes.pop(0))


async def test_another_runner_is_retried_and_its_passes_count_only_for_it(rig):
    rig.restart(ci_runner=ListedOutcomes("killed", "red", "green"), ci_retries=1)

    assert (await rig.submit(rig.work("a"))).landing.ci_outcome == "flaky"
    await rig.gate.test_target()
    rig.restart()
    await rig.gate.test_target()

    outcomes = [event.outcome for event in rig.seen(CIFinished)]
    assert outcomes == ["killed", "red", "flaky", "remembered", "green"]


async def test_the_key_of_a_stored_pass_stays_the_same(rig):
    rig.restart(setup="install", services=("database",), image="python:3")

    await rig.gate.test_target()

    tree = tree_of(rig.git, "main")
    key = json.dumps([1, tree, "check", "install", ["database"], rig.ci.sandbox, "python:3"])
    [record] = (rig.paths.shared / "green").iterdir()
    assert record.stem == hashlib.sha256(key.encode()).hexdigest()
