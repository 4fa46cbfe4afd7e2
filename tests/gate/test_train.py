import asyncio
import subprocess
import sys
from dataclasses import replace

import pytest

from gitteam.events import CIFinished, Notice, ReviewFinished
from gitteam.gate.base import Held, Landed
from gitteam.git import process
from gitteam.git.history import is_ancestor
from gitteam.git.refs import commit_of
from tests.support.gate_rig import until


def finished(rig, task_id):
    return [event.outcome for event in rig.seen(CIFinished) if event.task_id == task_id]


async def test_candidates_are_tested_at_once_each_on_those_ahead_and_land_in_order(rig):
    rig.restart(ci_parallel=3)
    rig.ci.hold("a")
    submits = await rig.enqueue(*map(rig.work, "abcd"))
    await until(lambda: len(rig.ci.started) == 3 and len(rig.reviewer.requests) == 4)
    assert rig.ci.started == [{"a"}, {"a", "b"}, {"a", "b", "c"}]

    rig.ci.release("a")
    await asyncio.gather(*submits)

    assert rig.landed() == list("abcd")
    assert (len(rig.ci.started), rig.ci.most_open) == (4, 3)


async def test_the_rest_land_when_the_first_always_fails_and_only_it_is_blamed(rig):
    rig.ci.hold("a")
    submits = await rig.enqueue(rig.work("a", {"a": "BAD\n"}), rig.work("b"), rig.work("c"))
    await until(lambda: len(rig.ci.started) == 3)
    rig.ci.release("a")

    first, *_ = await asyncio.gather(*submits)

    assert first.cause == "ci"
    assert rig.landed() == ["b", "c"]


async def test_two_changes_that_are_green_alone_and_red_together_do_not_both_land(rig):
    rig.project.commit({"function": "fine\n"})
    rig.reviewer.hold("remove", "call")
    remove, call = await rig.enqueue(
        rig.work("remove", {"function": None}), rig.work("call", {"caller": "needs function\n"})
    )
    await until(lambda: finished(rig, "call") == ["red"])
    rig.reviewer.release("remove")
    await remove
    rig.reviewer.release("call")

    returned = await call

    assert (returned.cause, returned.merge) == ("ci", rig.tip)
    assert rig.landed() == ["remove"]
    assert finished(rig, "call") == ["red"]


async def test_a_change_that_is_red_only_on_one_that_goes_back_still_lands(rig):
    rig.project.commit({"function": "fine\n"})
    rig.reviewer.answers["remove"] = "FIX FIRST"
    rig.reviewer.hold("remove", "call")
    remove, call = await rig.enqueue(
        rig.work("remove", {"function": None}), rig.work("call", {"caller": "needs function\n"})
    )
    await until(lambda: finished(rig, "call") == ["red"])
    rig.reviewer.release("remove", "call")

    assert (await remove).cause == "findings"
    assert isinstance(await call, Landed)


async def test_those_behind_a_red_candidate_are_rebuilt_before_it_is_blamed(rig):
    rig.reviewer.hold("a", "b", "c")
    rig.ci.hold("b", "c")
    submits = await rig.enqueue(rig.work("a"), rig.work("b", {"b": "BAD\n"}), rig.work("c"))
    await until(lambda: len(rig.ci.started) == 3)
    rig.ci.release("b")

    await until(lambda: {"a", "c"} in rig.ci.started)

    assert rig.ci.cancelled == [{"a", "b", "c"}]
    assert rig.train == ["a", "b", "c"]
    rig.reviewer.release("a", "b", "c")
    rig.ci.release("c")
    await asyncio.gather(*submits)
    assert rig.landed() == ["a", "c"]


async def test_an_objection_cancels_its_run_and_those_built_on_it(rig):
    rig.reviewer.answers["a"] = "FIX FIRST"
    rig.reviewer.hold("a")
    rig.ci.hold("a")
    submits = await rig.enqueue(rig.work("a"), rig.work("b"))
    await until(lambda: len(rig.ci.started) == 2)
    rig.reviewer.release("a")

    await asyncio.gather(*submits)

    assert rig.ci.cancelled == [{"a"}, {"a", "b"}]
    assert finished(rig, "b") == ["cancelled", "green"]
    assert rig.landed() == ["b"]


@pytest.mark.parametrize("ahead_lands", [True, False])
async def test_a_conflict_with_a_candidate_ahead_waits_for_its_outcome(rig, ahead_lands):
    rig.ci.hold("same")
    ahead, behind, last = await rig.enqueue(
        rig.work("a", {"same": "fine\n" if ahead_lands else "BAD\n"}),
        rig.work("b", {"same": "other\n"}),
        rig.work("c"),
    )
    await until(lambda: {"same", "c"} in rig.ci.started)
    assert not behind.done()
    assert [asked.task_id for asked in rig.reviewer.requests] == ["a", "c"]
    rig.ci.release("same")

    await asyncio.gather(ahead, behind, last)

    assert rig.landed() == (["a", "c"] if ahead_lands else ["b", "c"])
    assert not ahead_lands or behind.result().cause == "conflict"


async def test_a_change_without_its_verdict_lets_a_ready_one_pass_and_rejoins_on_ship(rig):
    rig.reviewer.hold("slow")
    slow, ready = await rig.enqueue(rig.work("slow"), rig.work("ready"))

    await ready
    assert set(rig.files()) == {"README.md", "ready"}
    rig.reviewer.release("slow")
    await slow

    assert rig.landed() == ["ready", "slow"]
    assert len(rig.reviewer.requests) == 2
    assert finished(rig, "slow") == ["green", "remembered"]


async def test_verdicts_that_come_out_of_order_during_ci_restart_nothing(rig):
    rig.reviewer.hold("a")
    rig.ci.hold("a")
    submits = await rig.enqueue(rig.work("a"), rig.work("b"))
    await until(lambda: rig.seen(ReviewFinished) and len(rig.ci.started) == 2)
    rig.reviewer.release("a")
    rig.ci.release("a")

    await asyncio.gather(*submits)

    assert rig.landed() == ["a", "b"]
    assert len(rig.ci.started) == 2


async def test_a_change_that_a_dirty_checkout_holds_does_not_hold_the_rest(rig):
    rig.project.write({"a": "the user's\n"})
    held, _ = await asyncio.gather(*await rig.enqueue(rig.work("a"), rig.work("b")))

    assert isinstance(held, Held)
    assert rig.landed() == ["b"]


async def test_withdrawing_stops_review_and_ci_and_the_rest_land(rig):
    rig.reviewer.hold("a")
    rig.ci.hold("a")
    first, second = await rig.enqueue(rig.work("a"), rig.work("b"))
    await until(lambda: len(rig.ci.started) == 2)

    first.cancel()
    await second

    assert first.cancelled()
    assert {"a"} in rig.ci.cancelled
    assert {e.task_id: e.verdict for e in rig.seen(ReviewFinished)} == {"a": None, "b": "SHIP"}
    assert rig.landed() == ["b"]


async def test_a_landing_under_way_is_never_cancelled(rig):
    land, begun, go_on = rig.lander.land, asyncio.Event(), asyncio.Event()

    async def slow_landing(landing):
        begun.set()
        await go_on.wait()
        return await land(landing)

    rig.lander.land = slow_landing
    submitting = rig.submit(rig.work("a"))
    await begun.wait()
    submitting.cancel()
    await asyncio.wait([submitting], timeout=0.1)
    assert not submitting.done()
    go_on.set()

    await asyncio.wait([submitting])

    assert submitting.cancelled()
    assert rig.landed() == ["a"]


async def test_a_change_withdrawn_while_its_proof_is_recorded_does_not_land(rig):
    async def withdraw(landing):
        submitting.cancel()
        await asyncio.sleep(0)

    submitting = rig.submit(rig.work("a"), withdraw)
    await asyncio.wait([submitting])

    assert rig.landed() == []


async def test_closing_the_gate_lands_nothing_more(rig):
    rig.reviewer.hold("aside")
    aside, ready = await rig.enqueue(rig.work("aside"), rig.work("ready"))
    await ready
    rig.ci.hold("running")
    [running] = await rig.enqueue(rig.work("running"))

    await rig.gate.close()
    rig.reviewer.release("aside")

    assert all("stopped" in outcome.text for outcome in await asyncio.gather(aside, running))
    assert rig.landed() == ["ready"]


async def test_a_commit_by_the_user_during_ci_rebuilds_the_candidates_but_keeps_verdicts(rig):
    rig.ci.hold("a")
    submits = await rig.enqueue(rig.work("a"), rig.work("b"))
    await until(lambda: len(rig.ci.started) == 2)
    theirs = rig.project.commit({"user": "fine\n"})
    rig.ci.release("a")

    await asyncio.gather(*submits)

    assert commit_of(rig.git, "main~2") == theirs
    assert rig.ci.started[2:] == [{"user", "a"}, {"user", "a", "b"}]
    assert len(rig.reviewer.requests) == 2


@pytest.mark.parametrize("rewrite", [("reset", "--hard", "HEAD~"), ("commit", "--amend", "-am.")])
async def test_what_the_user_drops_from_the_target_does_not_come_back(rig, rewrite):
    dropped = rig.project.commit({"README.md": "a mistake\n"})
    rig.ci.hold("a")
    submitting = rig.submit(rig.work("a"))
    await until(lambda: rig.ci.started)
    rig.project.write({"README.md": "# Sample\n", "kept": "x\n"})
    rig.project.git("add", "kept")
    rig.project.git(*rewrite)
    rig.ci.release("a")

    await submitting

    assert rig.landed() == ["a"]
    assert rig.files()["README.md"] == "# Sample\n"
    assert not is_ancestor(rig.git, dropped, "main")


async def test_dropped_commits_stay_out_after_the_author_merges_the_target(rig):
    rig.project.commit({"dropped": "x\n"})
    first = rig.work("a", {"a": "BAD\n"})
    rig.project.git("reset", "--hard", "HEAD~")

    merge = (await rig.submit(first)).merge
    tree = process.run(rig.git, "merge-tree", "--write-tree", first.commit, merge)
    merged = process.run(
        rig.git, "commit-tree", "-m", "Merge", "-p", first.commit, "-p", merge, tree
    )
    await rig.submit(rig.work("a", on=merged, base=merge))

    assert set(rig.files(merged)) == set(rig.files()) == {"README.md", "a"}
    assert [set(rig.files(asked.base)) for asked in rig.reviewer.requests] == [
        {"README.md", "dropped"},
        {"README.md"},
    ]


async def test_target_commits_that_the_work_merged_are_not_part_of_the_change(rig):
    first = rig.work("a")
    theirs = rig.project.commit({"user": "fine\n"})
    merged = rig.commit({"user": "fine\n"}, first.commit, theirs)

    await rig.submit(replace(first, commit=merged))

    assert rig.reviewer.requests[0].base == theirs


async def test_the_holder_drains_and_hands_the_target_over_to_one_that_waits(rig):
    rig.ci.hold("a")
    holder = rig.gate
    [first] = await rig.enqueue(rig.work("a"))
    rig.restart()
    other = rig.submit(rig.work("other"))
    await until(lambda: rig.seen(Notice))
    late = asyncio.create_task(holder.submit(rig.work("late"), rig.record))
    await asyncio.wait([late], timeout=0.3)
    assert rig.ci.started == [{"a"}]
    rig.ci.release("a")

    await asyncio.gather(first, other, late)

    assert rig.landed() == ["a", "other", "late"]
    assert len(rig.ci.started) == 3


async def test_waiting_for_a_verdict_does_not_keep_the_target_from_another_process(rig):
    rig.reviewer.hold("slow")
    [slow] = await rig.enqueue(rig.work("slow"))
    rig.restart()

    await rig.submit(rig.work("other"))
    rig.reviewer.release("slow")
    await slow

    assert rig.landed() == ["other", "slow"]


async def test_the_lock_of_a_process_that_dies_is_free(rig):
    script = (
        "import pathlib, sys; from gitteam.gate.train.lock import TargetLock\n"
        "lock = TargetLock(pathlib.Path(sys.argv[1]), 'main')\n"
        "print(lock.try_acquire(), flush=True); input()"
    )
    command = [sys.executable, "-c", script, rig.paths.shared / "locks"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"True\n"
        submitting = rig.submit(rig.work("a"))
        await until(lambda: rig.seen(Notice))
        assert rig.ci.started == []
        holder.kill()

    assert isinstance(await submitting, Landed)
