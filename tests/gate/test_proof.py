"""Nothing lands unproven, and what does not land goes back with the reason."""

import asyncio
from dataclasses import replace

import pytest

from gitteam.errors import GitteamError
from gitteam.events import CIFinished, Notice, ReviewFinished
from gitteam.gate.base import Failed, Held, Landed
from gitteam.git import process
from gitteam.review.base import Finding, Review
from gitteam.workspace.base import CommandResult, WorkspaceLost
from tests.support.gate_rig import until

RED = CommandResult(exit_code=1, output="1 failed")
KILLED = CommandResult(exit_code=-9, output="", killed=True)


def outcomes(rig):
    return [event.outcome for event in rig.seen(CIFinished)]


async def test_a_change_lands_as_one_commit_with_the_tree_that_was_tested(rig):
    start = rig.tip
    draft = rig.commit({"a": "draft\n"}, start)
    submission = rig.work("a", on=draft)
    moved = rig.project.commit({"user": "meanwhile\n"})

    landing = (await rig.submit(submission)).landing

    assert (landing.commit, landing.parent) == (rig.tip, moved)
    assert rig.ci.passed == [landing.tree] == [process.run(rig.git, "rev-parse", "main^{tree}")]
    assert (landing.submission, landing.verdict) == (submission.commit, "SHIP")
    assert process.run(rig.git, "log", "-1", "--format=%P%n%an <%ae>%n%B") == (
        f"{moved}\nTest <test@example.invalid>\nDo a\n\nGitteam-Task: a\n"
    )
    assert [(asked.base, asked.head) for asked in rig.reviewer.requests] == [
        (start, submission.commit)
    ]


async def test_the_proof_is_recorded_before_the_target_moves(rig):
    start, seen = rig.tip, []

    async def record(landing):
        seen.append((rig.tip, await rig.lander.contains(landing.commit)))

    landed = await rig.submit(rig.work("a"), record)

    assert seen == [(start, False)]
    assert await rig.lander.contains(landed.landing.commit)


async def test_nothing_lands_when_the_proof_cannot_be_recorded(rig):
    async def full_disk(landing):
        raise OSError("No space left on device")

    assert await rig.submit(rig.work("a"), full_disk) == Failed("No space left on device")
    assert rig.landed() == []


@pytest.mark.parametrize(("verdict", "cause"), [("FIX FIRST", "findings"), ("REWORK", "rework")])
async def test_an_objection_goes_back_though_ci_is_green(rig, verdict, cause):
    rig.reviewer.answers["a"] = verdict
    rig.reviewer.hold("a")
    submitting = rig.submit(rig.work("a"))
    await until(lambda: outcomes(rig) == ["green"])
    rig.reviewer.release("a")

    returned = await submitting

    assert returned.cause == cause
    assert f"The verdict is {verdict}." in returned.text
    assert rig.landed() == []


async def test_ship_beside_a_blocker_does_not_land(rig):
    blocker = Finding(severity="blocker", file="a", line=1, quote="fine", problem="No.", fix="")
    rig.reviewer.answers["a"] = Review(verdict="SHIP", summary="", findings=(blocker,))

    assert (await rig.submit(rig.work("a"))).cause == "findings"
    assert rig.landed() == []


async def test_no_verdict_is_no_pass_and_is_asked_for_again(rig):
    rig.reviewer.answers["a"] = Review(verdict=None, summary="SHIP, but the budget is spent.")
    submission = rig.work("a")

    failed = await rig.submit(submission)

    assert failed == Failed("The review has no verdict. SHIP, but the budget is spent.")
    assert rig.landed() == []
    del rig.reviewer.answers["a"]
    assert isinstance(await rig.submit(submission), Landed)


async def test_a_reviewer_that_raises_fails_only_its_own_change(rig):
    review = rig.reviewer.review

    async def broken(request):
        if request.task_id == "a":
            raise GitteamError("No such role.")
        return await review(request)

    rig.reviewer.review = broken
    first, second = await rig.enqueue(rig.work("a"), rig.work("b"))

    assert await first == Failed("No such role.")
    await second
    assert rig.landed() == ["b"]


async def test_a_commit_added_after_ship_needs_its_own_verdict(rig):
    async def unread_mail(landing):
        return Held("mail", "Unread mail.")

    first = rig.work("a")
    assert await rig.submit(first, unread_mail) == Held("mail", "Unread mail.")
    rig.reviewer.answers["a"] = "FIX FIRST"

    assert (await rig.submit(rig.work("a", {"more": "x\n"}, on=first.commit))).cause == "findings"
    assert rig.landed() == []


async def test_submitting_again_after_a_crash_repeats_neither_review_nor_ci(rig):
    async def unread_mail(landing):
        return Held("mail", "Unread mail.")

    submission = rig.work("a")
    await rig.submit(submission, unread_mail)
    rig.restart()

    assert (await rig.submit(submission)).landing.ci_outcome == "remembered"
    assert (len(rig.reviewer.requests), len(rig.ci.started)) == (1, 1)


async def test_a_green_tree_is_tested_again_under_another_command(rig):
    await rig.gate.test_target()
    await rig.gate.test_target()
    rig.restart(ci="check --more")
    await rig.gate.test_target()

    assert outcomes(rig) == ["green", "remembered", "green"]


async def test_an_objection_stands_until_the_author_changes_or_answers_something(rig):
    rig.reviewer.answers["a"] = "FIX FIRST"
    submission = rig.work("a")
    assert await rig.submit(submission) == await rig.submit(submission)
    assert len(rig.reviewer.requests) == 1

    del rig.reviewer.answers["a"]
    await rig.submit(replace(submission, message="Do a\n\nThe finding is wrong: see line 3."))

    assert rig.reviewer.requests[1].earlier.verdict == "FIX FIRST"
    assert rig.landed() == ["a"]


async def test_red_ci_goes_back_with_its_output_though_the_verdict_is_ship(rig):
    rig.ci.hold("a")
    submitting = rig.submit(rig.work("a", {"a": "BAD\n"}))
    await until(lambda: rig.seen(ReviewFinished))
    await asyncio.wait([submitting], timeout=0.2)
    rig.ci.release("a")

    returned = await submitting

    assert returned.cause == "ci"
    assert "CI (`check`) failed:\n\na: BAD" in returned.text
    assert rig.landed() == []


async def test_red_ci_and_the_review_under_way_go_back_in_one_round(rig):
    rig.reviewer.answers["a"] = "FIX FIRST"
    rig.reviewer.hold("a")
    first = rig.work("a", {"a": "BAD\n"})
    submitting = rig.submit(first)
    await until(lambda: outcomes(rig) == ["red", "green"])
    rig.reviewer.release("a")

    returned = await submitting
    del rig.reviewer.answers["a"]
    await rig.submit(rig.work("a", on=first.commit))

    assert "a: BAD" in returned.text and "The verdict is FIX FIRST." in returned.text
    _, again = rig.reviewer.requests
    assert "a: BAD" in again.ci_report and again.earlier.verdict == "FIX FIRST"
    assert [event.verdict for event in rig.seen(ReviewFinished)] == ["FIX FIRST", "SHIP"]


async def test_a_time_out_is_red_whatever_the_exit_code(rig):
    rig.ci.next_results = [CommandResult(exit_code=0, output="", timed_out=True)]

    returned = await rig.submit(rig.work("a"))

    assert returned.cause == "ci" and "ran out of time" in returned.text
    assert rig.landed() == []


async def test_a_failed_set_up_is_red_and_has_a_log(rig):
    rig.restart(setup="install")
    await rig.gate.test_target()
    rig.ci.setup = CommandResult(exit_code=1, output="no such package")

    returned = await rig.submit(rig.work("a"))

    assert "Set-up (`install`) failed:\n\nno such package" in returned.text
    assert (rig.paths.ci_logs / rig.seen(CIFinished)[1].log).read_text() == "no such package"


@pytest.mark.parametrize("result", [KILLED, WorkspaceLost("The node died.")])
async def test_a_killed_run_is_tried_again(rig, result):
    rig.ci.next_results = [result]

    assert isinstance(await rig.submit(rig.work("a")), Landed)
    assert outcomes(rig) == ["killed", "green"]


async def test_a_run_that_is_always_killed_neither_passes_nor_blames_the_author(rig):
    rig.ci.next_results = [KILLED] * 3

    failed = await rig.submit(rig.work("a"))

    assert isinstance(failed, Failed) and "killed" in failed.text
    assert rig.landed() == []


async def test_red_then_green_on_a_retry_is_reported_as_flaky(rig):
    rig.restart(ci_retries=1)
    rig.ci.next_results = [RED]

    assert (await rig.submit(rig.work("a"))).landing.ci_outcome == "flaky"
    [notice] = rig.seen(Notice)
    assert "flaky" in notice.text and rig.seen(CIFinished)[0].log in notice.text


async def test_without_retries_a_flaky_tree_goes_back_and_is_reported_when_it_passes(rig):
    rig.ci.next_results = [RED]
    submission = rig.work("a")

    assert (await rig.submit(submission)).cause == "ci"
    assert (await rig.submit(submission)).landing.ci_outcome == "flaky"


async def test_a_red_base_blames_nobody_and_its_fix_lands(rig):
    rig.project.commit({"user": "BAD\n"})

    failed = await rig.submit(rig.work("a"))

    assert isinstance(failed, Failed) and "CI fails on main itself" in failed.text
    assert isinstance(await rig.submit(rig.work("fix", {"user": "fine\n"})), Landed)


async def test_when_fixing_ci_is_the_job_a_change_that_leaves_it_red_goes_back(rig):
    rig.project.commit({"user": "BAD\n"})
    rig.gate.allow_red_base()

    assert (await rig.submit(rig.work("a"))).cause == "ci"


async def test_a_conflict_goes_back_before_any_review_or_ci(rig):
    submission = rig.work("a", {"README.md": "mine\n"})
    tip = rig.project.commit({"README.md": "theirs\n"})

    returned = await rig.submit(submission)

    assert (returned.cause, returned.merge) == ("conflict", tip)
    assert "README.md" in returned.text
    assert rig.reviewer.requests == rig.ci.started == []


async def test_a_change_that_is_on_the_target_already_does_not_land_twice(rig):
    submission = rig.work("a")
    await rig.submit(submission)

    assert (await rig.submit(submission)).cause == "empty"
    assert rig.landed() == ["a"]


async def test_unrelated_history_is_refused_with_the_reason(rig):
    root = process.run(rig.git, "commit-tree", "-m", "Elsewhere", "main^{tree}")

    failed = await rig.submit(rig.work("a", on=root, base=None))

    assert "shares no history" in failed.text


async def test_there_is_no_gate_without_a_ci_command(rig):
    with pytest.raises(GitteamError, match="No CI command"):
        rig.restart(ci=None)
