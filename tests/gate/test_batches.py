"""Batches at the gate, with real git."""

import asyncio
from dataclasses import replace

import pytest

from gitteam.board.sharing.remote import Remote
from gitteam.events import CIStarted, EventLog, ReviewFinished
from gitteam.gate.base import Held, Landed
from gitteam.gate.landers.push import PushLander
from gitteam.gate.landers.task_pull import TaskPullLander
from gitteam.gate.landers.team_pull import TeamPullLander
from gitteam.git import process
from gitteam.workspace.base import CommandResult
from tests.gate.test_forge import MemoryForge
from tests.support.gate_rig import until


async def queue(rig, *submissions, **settings):
    """Queue these with SHIP behind `first`, whose CI run takes the only slot. Then let it end."""
    rig.restart(ci_batch=4, ci_parallel=1, **settings)
    rig.ci.hold("first")
    submits = await rig.enqueue(rig.work("first"), *submissions)
    await until(lambda: len(rig.seen(ReviewFinished)) + len(rig.reviewer.held) == len(submits))
    rig.ci.release("first")
    return submits[1:]


def runs_after_the_first(rig):
    started = [run for run in rig.seen(CIStarted) if run.task_id]
    return ["".join(run.batch or [run.task_id]) for run in started[1:]]


async def test_the_target_moves_once_to_the_tested_tree_with_one_commit_for_each(rig):
    outcomes = await asyncio.gather(*await queue(rig, *map(rig.work, "abc")))

    a, b, c = (outcome.landing for outcome in outcomes)
    assert (rig.landed(), runs_after_the_first(rig)) == (["first", *"abc"], ["abc"])
    assert rig.project.git("reflog", "-2", "--format=%H", "main").split() == [c.commit, a.parent]
    assert (b.parent, c.parent) == (a.commit, b.commit)
    assert {(each.batch_commit, each.batch_tree) for each in (a, b)} == {(c.commit, c.tree)}
    assert (c.batch_commit, c.tree, rig.recorded[1:]) == ("", rig.ci.passed[-1], [a, b, c])
    assert (rig.project.root / "a").exists() and rig.project.git("status", "-s") == ""


async def test_of_two_changes_that_are_red_only_together_the_later_goes_back(rig):
    rig.project.commit({"function": "fine\n"})
    remove, call = rig.work("a", {"function": None}), rig.work("c", {"c": "needs function\n"})

    outcomes = await asyncio.gather(*await queue(rig, remove, rig.work("b"), call, rig.work("d")))

    assert rig.landed() == ["first", *"abd"]
    assert runs_after_the_first(rig) == ["abcd", "ab", "c", "d"]
    assert outcomes[2].cause == "ci" and "c: needs function" in outcomes[2].text


async def test_a_killed_run_is_repeated_and_does_not_split_the_batch(rig):
    green = CommandResult(exit_code=0, output="")
    rig.ci.next_results = [green, replace(green, killed=True)]

    await asyncio.gather(*await queue(rig, *map(rig.work, "ab")))

    assert (rig.landed(), runs_after_the_first(rig)) == (["first", *"ab"], ["ab", "ab"])


async def test_a_batch_that_runs_no_test_is_compared_with_the_target_and_split(rig):
    outputs = ("# pass 1", "", "# pass 1")
    rig.ci.next_results = [CommandResult(exit_code=0, output=output) for output in outputs]

    _, second = await asyncio.gather(*await queue(rig, *map(rig.work, "ab")))

    assert rig.landed() == ["first", "a"] and "no test that ran" in second.text


async def test_a_change_without_its_verdict_is_in_no_batch_and_delays_none(rig):
    rig.reviewer.hold("a")
    slow, *ready = await queue(rig, *map(rig.work, "abc"))

    await asyncio.gather(*ready)
    rig.reviewer.release("a")
    await slow

    assert (rig.landed(), runs_after_the_first(rig)) == (["first", *"bca"], ["bc", "a"])


@pytest.mark.parametrize("how", ["held", "withdrawn"])
async def test_when_a_member_drops_out_at_the_last_moment_the_rest_are_tested_again(rig, how):
    async def record(landing):
        if landing.submission == works[1].commit and how == "held":
            return Held("mail", "The person wrote.")
        if landing.submission == works[2].commit and how == "withdrawn":
            submits[1].cancel()
            await asyncio.sleep(0)
        return None

    rig.record, works = record, [rig.work(name) for name in "abc"]
    submits = await queue(rig, *works)
    await asyncio.wait(submits)

    assert (rig.landed(), runs_after_the_first(rig)) == (["first", *"ac"], ["abc", "ac"])


async def test_the_users_file_holds_only_the_member_that_would_overwrite_it(rig):
    rig.project.write({"b": "the user's\n"})

    _, held, _ = await asyncio.gather(*await queue(rig, *map(rig.work, "abc")))

    assert (held.cause, rig.landed()) == ("checkout", ["first", *"ac"])
    assert (rig.project.root / "b").read_text() == "the user's\n"


async def test_a_batch_is_pushed_at_once(rig, origin):
    origin.git("config", "core.logAllRefUpdates", "true")
    lander = PushLander(rig.paths, "main", Remote(rig.paths, "origin"), EventLog())

    await asyncio.gather(*await queue(rig, *map(rig.work, "ab"), lander=lander))

    assert origin.git("reflog", "--format=%s", "main").splitlines() == ["Do b", "Do first"]
    assert origin.git("log", "-1", "--format=%s", "main~") == "Do a"


async def test_a_later_run_finds_each_member_in_the_teams_pull_request(rig, origin, board):
    forge = MemoryForge(origin)
    parts = (rig.paths, "main", Remote(rig.paths, "origin"), EventLog(), board, forge)

    submits = await queue(rig, *map(rig.work, "ab"), lander=TeamPullLander(*parts))

    for outcome in await asyncio.gather(*submits):
        later = TeamPullLander(*parts)
        assert isinstance(outcome, Landed) and await later.contains(outcome.landing.commit)
        assert later.pull_of(outcome.landing) and rig.lander.pull_of(outcome.landing)
    assert runs_after_the_first(rig) == ["ab"]


async def test_each_tasks_own_pull_request_gets_its_own_run(rig):
    rig.lander.lands_batches = TaskPullLander.lands_batches

    await asyncio.gather(*await queue(rig, *map(rig.work, "ab"), lander=rig.lander))

    assert runs_after_the_first(rig) == ["a", "b"]


async def test_a_target_that_keeps_moving_holds_the_change_until_it_is_quiet(rig):
    async def user_commits(_name):
        commit = rig.commit({"user": f"{len(rig.ci.started)}\n"}, rig.tip)
        process.run(rig.git, "update-ref", "refs/heads/main", commit)

    rig.project.git("switch", "--detach")
    rig.ci.wait, work = user_commits, rig.work("a")

    for _ in range(2):
        held = await rig.submit(work)
        assert (held.cause, len(rig.ci.started)) == ("moving", 8)
        assert "main keeps moving" in held.text
    del rig.ci.wait
    while isinstance(await rig.submit(work), Held):
        await asyncio.sleep(0.3)

    assert (rig.landed(), len(rig.ci.started), len(rig.reviewer.requests)) == (["a"], 9, 1)
