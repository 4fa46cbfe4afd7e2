"""Conflicts in the gate: what code resolves, what the reviewer then reads, and taking turns."""

import asyncio
from dataclasses import replace

import pytest

from gitteam.config import Config
from gitteam.gate.base import Failed, Held, Landed
from gitteam.gate.conflicts import attempts
from gitteam.gate.conflicts.turns import Turns
from gitteam.review.base import Review
from gitteam.secrets import Secrets
from gitteam.workspace.pool import open_pool
from tests.support.gate_rig import until

LONG = "".join(f"line {number}\n" for number in range(20))


def reviews_of(rig, task_id):
    return [request for request in rig.reviewer.requests if request.task_id == task_id]


def outdated(rig, project, base, target, change):
    """Make a submission `b` from `base`, and then commit `target`."""
    project.commit(base)
    submission = rig.work("b", change)
    project.commit(target)
    return submission


def news(rig, project, line="b"):
    change = {"NEWS": f"old\n{line}\n", "code": "mine\n"}
    return outdated(rig, project, {"NEWS": "old\n"}, {"NEWS": "old\na\n"}, change)


async def test_insertions_land_in_order_with_one_confirmation_each(rig, project):
    project.commit({"NEWS": "old\n"})
    work = [rig.work(name, {"NEWS": f"old\n{name}\n", name: "code\n"}) for name in "abc"]
    outcomes = await asyncio.gather(*map(rig.submit, work))

    order = rig.landed()
    assert rig.files()["NEWS"].split() == ["old", *order]
    assert [len(reviews_of(rig, name)) for name in order] == [1, 2, 2]
    whole, confirmation = reviews_of(rig, order[2])
    assert not whole.patches
    assert confirmation.patches[order[2]] == ""
    assert all(f"\n {name}\n" in confirmation.patches["NEWS"] for name in order)
    proof = outcomes["abc".index(order[2])].landing
    assert (proof.submission, proof.merged_files) == (whole.head, ("NEWS",))
    assert proof.tree in rig.ci.passed
    assert "On the merge with the target" in proof.review_summary


async def test_a_merge_is_read_whole_and_once_however_often_it_is_rebuilt(rig, project):
    submission = news(rig, project, LONG)

    async def hold(_):
        return Held("mail", "Not yet.")

    assert (await rig.submit(submission, hold)).cause == "mail"
    project.commit({"other": "moved\n"})
    rig.restart()
    assert isinstance(await rig.submit(submission), Landed)
    assert len(rig.reviewer.requests) == 2
    assert f"\na\n=======\n{LONG}" in rig.reviewer.requests[-1].patches["NEWS"]


async def test_stored_line_endings_and_the_mode_survive(rig, project):
    base = {"run": "old\r\n"}
    submission = outdated(rig, project, base, {"run": "old\r\na\r\n"}, {"run": "old\r\nb\r\n"})
    (project.root / "run").chmod(0o755)
    project.git("commit", "-am", "Make it a program")
    project.git("config", "core.autocrlf", "true")
    assert isinstance(await rig.submit(submission), Landed)
    assert (project.root / "run").read_bytes() == b"old\r\na\r\nb\r\n"
    assert project.git("ls-tree", "-l", "main", "run").split()[::3] == ["100755", "11"]


@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("new", {"other": "x\n"}),
        ("data", {"data": "old\n", ".gitattributes": "data -merge\n"}),
        ("data", {"data": "old\n", ".gitattributes": "data filter=crypt\n"}),
        ("deps/uv.lock", {"deps/uv.lock": "old\n"}),
    ],
)
async def test_other_files_go_to_the_author_unreviewed(rig, project, name, base):
    submission = outdated(rig, project, base, {name: "old\na\n"}, {name: "old\nb\n"})
    returned = await rig.submit(submission)
    assert (returned.cause, returned.conflicted, returned.merge) == ("conflict", (name,), rig.tip)
    assert not rig.reviewer.requests


@pytest.mark.parametrize("verdict", ["SHIP", "FIX FIRST", "REWORK", None])
async def test_a_merge_that_ci_or_the_reviewer_rejects_does_not_land(rig, project, verdict):
    submission = news(rig, project, "BAD" if verdict == "SHIP" else "b")

    async def review(request):
        return Review(verdict=verdict if request.patches else "SHIP", summary="Twice the same.")

    rig.reviewer.review = review
    outcome = await rig.submit(submission)
    assert not rig.landed()
    if verdict is None:
        assert isinstance(outcome, Failed)
    else:
        assert (outcome.cause, outcome.conflicted, outcome.merge) == (
            "conflict",
            ("NEWS",),
            rig.tip,
        )
        assert ("NEWS: BAD" if verdict == "SHIP" else "Twice the same.") in outcome.text


async def test_the_review_of_the_authors_resolution_hears_why_the_merge_was_rejected(rig, project):
    submission, notes = news(rig, project), []

    async def review(request):
        notes.append(" ".join(request.notes))
        return Review(verdict="FIX FIRST" if len(notes) == 2 else "SHIP", summary="Wrong order.")

    rig.reviewer.review = review
    assert (await rig.submit(submission)).cause == "conflict"
    assert isinstance(await rig.submit(rig.work("b", {"NEWS": "old\na\nb\n"})), Landed)
    assert ["Wrong order." in each for each in notes] == [False, False, True]


async def test_findings_on_the_submission_are_no_conflict(rig, project):
    rig.reviewer.answers["b"] = "FIX FIRST"
    assert (await rig.submit(news(rig, project))).cause == "findings"


async def test_a_merge_waits_for_approval_like_any_change(rig, project):
    rig.restart(approve="all")
    submission = news(rig, project)
    assert (await rig.submit(submission)).cause == "approval"
    assert isinstance(await rig.submit(replace(submission, approved=True)), Landed)
    assert len(rig.reviewer.requests) == 2


async def test_a_target_that_outdates_every_merge_stops_the_change(rig, project, monkeypatch):
    monkeypatch.setattr(attempts, "MAX_MERGES", 2)

    async def append(_):
        project.commit({"NEWS": f"{rig.files()['NEWS']}more\n"})

    assert "keeps changing in NEWS" in (await rig.submit(news(rig, project), append)).text


@pytest.mark.parametrize("same_brief", [True, False])
async def test_the_review_after_a_resolution_reads_it_and_other_new_edits(rig, project, same_brief):
    base = {"list": f"[x]\n{LONG}", "dropped": "x\n"}
    change = {"list": f"[x, b]\n{LONG}far\n", "same": LONG, "edited": LONG, "dropped": "b\n"}
    project.commit(base)
    submission = rig.work("b", change)
    rig.restart(approve="all")
    rig.reviewer.answers["b"] = Review(verdict="SHIP", summary="Good.", commands=("first",))
    await rig.submit(submission)
    rig.reviewer.answers["b"] = Review(verdict="SHIP", summary="Good.", commands=("second",))
    project.commit({"list": f"[x, a]\n{LONG}", "theirs": "a\n"})
    resolved = {"list": f"[x, a, b]\n{LONG}far\n", "same": LONG, "edited": f"{LONG}sly\n"}
    again = rig.work("b", {**resolved, "added": "sly\n"}, body="" if same_brief else "More.")
    proof = (await rig.submit(replace(again, approved=True))).landing

    request = rig.reviewer.requests[-1]
    if not same_brief:
        assert not request.patches
        return
    assert proof.review_commands == ("first", "second")
    assert request.patches.keys() == {"list", "same", "edited"}
    assert all(line in request.patches["list"] for line in ("-[x, a]", "-[x, b]", "+[x, a, b]"))
    assert "far" not in request.patches["list"]
    assert request.patches["same"] == ""
    assert "+sly" in request.patches["edited"]
    assert "line 1\n" not in request.patches["edited"]
    assert "have left the change: dropped" in request.notes[-1]


@pytest.mark.parametrize(
    ("setup", "lands"),
    [
        ("sort deps | sed 's/$/\r/' > deps.lock", True),
        ("true", False),
        ("sort deps > deps.lock; false", False),
        ("echo hunter2-hunter2-hunter2 >> deps.lock", False),
    ],
)
async def test_set_up_writes_a_conflicted_lock_file_again(rig, project, setup, lands):
    if lands:
        project.commit({"poetry.lock": "A lock command for this fails.\n"})
    base, target, change = (
        {"deps": f"m\n{more}", "deps.lock": f"{more}m\n"} for more in ("", "c\n", "b\n")
    )
    base[".gitattributes"] = "*.lock text eol=crlf\n"
    submission = outdated(rig, project, base, target, change)
    config = Config(ci="true", setup=setup)
    pool = await open_pool(project.paths, config, Secrets())
    rig.restart(Secrets((("hunter2-hunter2-hunter2", "a key"),)), pool, ci="true")
    try:
        outcome = await rig.submit(submission)
    finally:
        await pool.close()
    if lands:
        assert (rig.files()["deps"], rig.files()["deps.lock"]) == ("m\nc\nb\n", "b\nc\nm\n")
        assert project.git("cat-file", "-s", "main:deps.lock") == "6"
    else:
        assert outcome.conflicted == ("deps", "deps.lock")


@pytest.mark.parametrize(
    ("hook", "lands"),
    [
        ("git diff --cached NEWS | grep -qx +b && grep -qx a NEWS", True),
        ("! grep -qx a NEWS", False),
        ("sort -o NEWS NEWS && git add NEWS", False),
    ],
)
async def test_a_merge_that_a_hook_refuses_or_edits_goes_to_the_author(rig, project, hook, lands):
    submission = news(rig, project)
    project.write({".git/hooks/pre-commit": f"#!/bin/sh\n{hook}\n"})
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    pool = await open_pool(project.paths, Config(ci="true", setup=""), Secrets())
    rig.restart(workspaces=pool, ci="true")
    try:
        outcome = await rig.submit(submission)
    finally:
        await pool.close()
    assert isinstance(outcome, Landed) if lands else outcome.conflicted == ("NEWS",)


async def test_only_changes_to_its_files_wait_for_the_one_being_resolved(rig, project):
    project.commit({"list": LONG})
    rig.ci.hold("early")
    (early,) = await rig.enqueue(rig.work("early", {"list": f"early\n{LONG}", "early": "x\n"}))
    rig.gate.turns.keep_places({"b": ["list"]})
    late = rig.submit(rig.work("late", {"list": f"{LONG}late\n"}))
    rig.ci.release("early")
    assert isinstance(await rig.submit(rig.work("unrelated")), Landed)
    await until(lambda: reviews_of(rig, "late") and not rig.train)
    assert rig.landed() == ["unrelated"]

    rig.reviewer.answers["wrong"] = "FIX FIRST"
    assert (await rig.submit(rig.work("wrong", {"list": "wrong\n"}))).cause == "findings"
    await rig.submit(rig.work("b", {"list": LONG.replace("line 9", "b")}))
    rig.gate.turns.keep_places({})
    await asyncio.gather(early, late)
    assert rig.landed()[:2] == ["unrelated", "b"]
    assert len(rig.landed()) == 4


def test_two_changes_in_line_never_wait_for_each_other():
    turns = Turns()
    turns.keep_places({"a": ["one"], "b": ["two"]})
    assert not turns.must_wait("a", {"one", "two"})
    assert turns.must_wait("b", {"one", "two"})


def test_a_resolution_waits_for_a_landing_that_has_begun():
    turns = Turns()
    assert turns.begin_landing("a", {"one"})
    assert turns.begin_landing("in the same batch", {"one"})
    turns.end_landing("in the same batch")
    turns.join("b", ["one"])
    assert turns.must_wait("b", {"one"})
    turns.end_landing("a")
    assert not turns.must_wait("b", {"one"})
