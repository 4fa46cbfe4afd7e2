"""Changes that were each tested alone share one move of the target if they are ready together."""

import asyncio

from gitteam.events import CIFinished
from gitteam.gate.base import Held, Landed
from tests.support.gate_rig import until


async def ready_together(rig, names, before_landing=None):
    """The first waits at its landing until CI and the reviewer have passed the others."""
    others_passed = asyncio.Event()

    async def wait_for_the_others(landing):
        await others_passed.wait()

    rig.ci.hold("first")
    start, submits = rig.tip, [rig.submit(rig.work("first"), wait_for_the_others)]
    for name in names:
        await until(lambda: len(rig.train) == len(submits))
        submits.append(rig.submit(rig.work(name, on=start), (before_landing or {}).get(name)))
    await until(lambda: len(rig.ci.started) == len(rig.reviewer.shipped) == len(submits))
    rig.ci.release("first")
    await until(lambda: len(rig.seen(CIFinished)) == len(submits))
    others_passed.set()
    return (await asyncio.gather(*submits))[1:]


def moves_of(rig):
    return rig.project.git("reflog", "--format=%gs", "main").count("gitteam: land")


async def test_each_keeps_its_own_commit_and_proof(rig):
    outcomes = await ready_together(rig, "abc")

    assert rig.landed() == ["first", "a", "b", "c"]
    assert moves_of(rig) <= 2
    for outcome in outcomes:
        assert outcome.landing in rig.recorded and not outcome.landing.batch_commit
        assert outcome.landing.tree in rig.ci.passed
    assert rig.project.git("status", "--porcelain") == ""


async def test_a_lander_that_allows_one_moves_for_each(rig):
    rig.lander.batches_per_move = 1

    await ready_together(rig, "abc")

    assert moves_of(rig) == 4


async def test_a_file_of_the_users_holds_only_the_change_that_would_overwrite_it(rig):
    rig.project.write({"b": "mine\n"})

    outcomes = await ready_together(rig, "abc")

    assert [type(outcome) for outcome in outcomes] == [Landed, Held, Landed]
    assert rig.landed() == ["first", "a", "c"]
    assert (rig.project.root / "b").read_text() == "mine\n"
    assert len(rig.ci.started) == 5  # Only `c` is tested again, without `b`.


async def test_mail_holds_only_its_own_change(rig):
    async def has_mail(landing):
        return Held("mail", "It has mail.")

    outcomes = await ready_together(rig, "abc", {"b": has_mail})

    assert [type(outcome) for outcome in outcomes] == [Landed, Held, Landed]
    assert rig.landed() == ["first", "a", "c"]
    assert outcomes[-1].landing.tree in rig.ci.passed
