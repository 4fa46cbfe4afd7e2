import asyncio
import threading
from dataclasses import replace

import pytest

from gitteam.agent.agents import Agents
from gitteam.config import Config
from gitteam.demo.script import call, fix_first, holder_of, reviewer, say, ship
from gitteam.events import EventLog
from gitteam.model.budget import Budget
from gitteam.review.base import ReviewRequest
from gitteam.review.output.text import feedback_text, from_json, to_json
from gitteam.review.reviewer import AgentReviewer
from gitteam.roles.library import load_roles
from gitteam.secrets import Secrets
from tests.support.script import http_error, stopping

BEFORE = "def mean(xs):\n    check(xs)\n    return sum(xs) / len(xs)\n"
AFTER = "def mean(xs):\n    total = sum(xs)\n    return total / (len(xs) - 1)\n"
BUG = "return total / (len(xs) - 1)"
refuter = holder_of("Objections")


def lens(word):
    return lambda request: reviewer()(request) and f"one change for {word}" in request.system


def verdict(verdict, *findings):
    defaults = {
        "severity": "minor",
        "file": "stats.py",
        "line": 1,
        "problem": "Bad.",
        "fix": "Fix.",
    }
    findings = [{**defaults, **finding} for finding in findings]
    return call("Verdict", verdict=verdict, summary="Read.", findings=findings)


@pytest.fixture
def change(project):
    base = project.commit({"stats.py": BEFORE}, "Guard against empty lists")
    return ReviewRequest(base=base, head=project.commit({"stats.py": AFTER}), body="Speed it up.")


@pytest.fixture
def review(project, model, tmp_path):
    """Each call builds everything anew, as another process would."""

    async def review(request, **settings):
        config, roles = Config(**settings), load_roles(project.root)
        shared = {"repo": project.repo, "config": config, "roles": roles}
        agents = Agents(
            **shared,
            budget=Budget(None, "test", config),
            events=EventLog(),
            transcripts=tmp_path / "transcripts",
            secrets=Secrets(),
        )
        try:
            return await AgentReviewer(**shared, agents=agents).review(request)
        finally:
            await agents.close()

    return review


async def test_a_clean_change_costs_one_request_that_holds_task_and_diff(review, change, model):
    model.on(reviewer(), ship())
    change = replace(change, acceptance=("Fast",), notes=("Out of scope",), ci_report="1 failed")
    result = await review(change)
    assert (result.verdict, result.commit) == ("SHIP", change.head)
    assert result.cost_usd > 0
    [request] = model.requests
    for text in ("Speed it up.", f"+    {BUG}", "- Fast", "Out of scope", "1 failed"):
        assert text in request.first_message
    assert "opus" in request.body["model"]
    assert request.body["output_config"]["effort"] == "high"


async def test_no_role_can_write_or_lose_its_verdict(review, change, model, project):
    role = "---\nname: reviewer\ndescription: Mine\ntools: Read, Write, Edit, Bash\n---\nBe kind."
    project.write({".claude/agents/reviewer.md": role})
    model.on(reviewer(), ship())
    await review(change)
    assert set(model.requests[0].tools) == {"Read", "Diff", "Log", "Blame", "Show", "Verdict"}


@pytest.mark.parametrize(
    "reply",
    [
        say("Verdict: SHIP"),
        say(""),
        http_error(400, "invalid_request_error"),
        call("Read", file_path="stats.py"),
        call("Verdict", verdict="LGTM", summary="", findings=[]),
        stopping(ship(), "max_tokens"),
    ],
    ids=["prose", "nothing", "error", "out of turns", "unknown verdict", "cut short"],
)
async def test_anything_but_a_verdict_is_no_verdict(review, change, model, reply):
    model.on(reviewer(), reply, repeat=True)
    result = await review(change, max_turns=4)
    assert result.verdict is None
    assert [skipped.file for skipped in result.skipped] == ["stats.py"]


async def test_a_spent_budget_is_no_verdict(review, change, model):
    model.on(reviewer(), call("Read", file_path="stats.py"))
    assert (await review(change, budget_usd=0.000001)).verdict is None


async def test_ship_beside_a_blocker_is_fix_first(review, change, model):
    model.on(reviewer(), fix_first("stats.py", BUG, severity="blocker", verdict="SHIP"))
    model.on(refuter, call("Objections", objections=[]))
    result = await review(change)
    assert result.verdict == "FIX FIRST"
    assert f"blocker: stats.py:3 [157213a55b]\n  | {BUG}" in feedback_text(result)
    assert from_json(to_json(result)) == result


async def test_fix_first_needs_no_findings(review, change, model):
    model.on(reviewer(), verdict("FIX FIRST"))
    assert (await review(change)).verdict == "FIX FIRST"
    assert len(model.requests) == 1


async def test_an_invented_quote_goes_back(review, change, model):
    model.on(
        reviewer(),
        verdict("SHIP", {"quote": "eval(xs)"}, {"file": "nowhere.py", "quote": "x"}),
        verdict("SHIP", {"quote": BUG, "line": 90}),
    )
    result = await review(change)
    assert "Finding 1: the quote is not in stats.py" in model.requests[1].last_message
    assert "Finding 2: there is no file nowhere.py" in model.requests[1].last_message
    assert [finding.line for finding in result.findings] == [3]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"quote": "xs)", "line": 2}, {"line": 2}),
        ({"quote": "total = sum(xs)\nreturn total"}, {"line": 2, "end_line": 3}),
        ({"quote": "check(xs)"}, {"line": 2, "removed": True}),
        ({"quote": "", "file": "test_stats.py"}, {"line": 0}),
        (
            {"quote": "(len(xs) - 1)", "suggestion": "len(xs)"},
            {"suggestion": "    return total / len(xs)"},
        ),
        ({"quote": BUG, "suggestion": "    return 0"}, {"suggestion": "    return 0"}),
    ],
)
async def test_a_finding_is_placed_by_its_quote(review, change, model, given, expected):
    model.on(reviewer(), verdict("SHIP", given))
    [finding] = (await review(change)).findings
    assert {name: getattr(finding, name) for name in expected} == expected


async def test_the_reviewer_weighs_objections_once(review, change, model):
    model.on(reviewer(), fix_first("stats.py", BUG), fix_first("stats.py", BUG, "Still wrong."))
    model.on(
        refuter, call("Objections", objections=[{"finding": 1, "evidence": "It is Bessel's."}])
    )
    result = await review(change)
    _, refuting, final = model.requests
    assert BUG in refuting.first_message
    assert "Verdict" not in refuting.tools
    assert "It is Bessel's." in final.last_message
    assert (result.verdict, result.summary) == ("FIX FIRST", "Still wrong.")


@pytest.mark.parametrize(
    "reply", [say("Refuted: SHIP"), say(""), http_error(500), http_error(400), ship()]
)
async def test_a_finding_stands_when_the_refuter_fails(review, change, model, reply):
    model.on(reviewer(), fix_first("stats.py", BUG))
    model.on(refuter, reply, say("Done."), repeat=True)
    result = await review(change)
    assert (result.verdict, len(result.findings)) == ("FIX FIRST", 1)
    assert len(model.requests) == 2 + (reply == ship())


async def test_a_review_resumes_after_a_crash_and_its_verdict_is_kept(review, change, model):
    never = threading.Event()
    model.on(reviewer(), call("Read", file_path="stats.py"), ship().once(never), ship())
    crashed = asyncio.create_task(review(change))
    while len(model.requests) < 2:
        await asyncio.sleep(0.01)
    crashed.cancel()
    await asyncio.wait([crashed])
    never.set()
    assert (await review(replace(change, ci_report="passed"))).verdict == "SHIP"
    assert (await review(change)).verdict == "SHIP"
    assert [request.turn for request in model.requests] == [0, 1, 1]


async def test_a_review_without_a_verdict_starts_afresh(review, change, model):
    model.on(reviewer(), *[say("Fine.")] * 3, ship())
    assert (await review(change)).verdict is None
    assert (await review(change)).verdict == "SHIP"
    assert [request.turn for request in model.requests] == [0, 1, 2, 0]


async def test_a_later_round_sees_the_findings_and_what_changed(review, change, model, project):
    model.on(
        reviewer(),
        fix_first("stats.py", BUG, "Off by one."),
        call("Diff", since_last_review=True),
        ship(),
    )
    model.on(refuter, say("It stands."))
    earlier = await review(change)
    fixed = project.commit({"stats.py": AFTER.replace("(len(xs) - 1)", "len(xs)")})
    assert (await review(replace(change, head=fixed, earlier=earlier))).verdict == "SHIP"
    assert "Off by one." in model.requests[-1].first_message
    assert f"-    {BUG}" in model.requests[-1].last_message


async def test_the_reviewer_is_told_of_a_deleted_test(review, project, model):
    base = project.commit({"test_a.py": "def test_a(): ...\n"})
    model.on(reviewer("test_a.py: this test file is deleted"), ship())
    request = ReviewRequest(base=base, head=project.commit({"test_a.py": None}))
    assert (await review(request)).verdict == "SHIP"


async def test_history_tools_reach_only_ancestors(review, change, model, project):
    project.write({".env": "private"})
    project.git("stash", "-u")
    stashed, blob = project.git("rev-parse", "stash^3", "stash^3:.env").split()
    steps = {
        f"{stashed} is not in the history": call("Show", commit=stashed, file_path=".env"),
        f"{blob} is not in the history": call("Show", commit=blob),
        "Guard against empty lists": call("Log", search="check(xs)"),
        change.head[:7]: call("Blame", file_path="stats.py", start_line=3, end_line=3),
        "check(xs)": call("Show", commit="base", file_path="stats.py"),
        f"+    {BUG}": call("Show", commit="HEAD"),
        "stash^3 is not in the history": call("Show", commit="stash^3"),
        "is not in the history": call("Show", commit="--output=x"),
        "outside the repository": call("Diff", path="../x"),
    }
    model.on(reviewer(), *steps.values(), ship())
    await review(change)
    for expected, request in zip(steps, model.requests[1:], strict=True):
        assert expected in request.last_message


async def test_lenses_run_together_and_the_worst_verdict_wins(review, change, model):
    def both_asked():
        return len(model.requests) >= 2

    slow = {"quote": BUG, "problem": "Divides by zero for one item."}
    unsafe = {
        "quote": "len(xs) - 1",
        "problem": "It divides by zero for one item.",
        "severity": "major",
    }
    model.on(lens("performance"), verdict("SHIP", slow).once(both_asked))
    model.on(lens("security"), verdict("REWORK", unsafe).once(both_asked))
    model.on(refuter, say("It stands."))
    result = await review(change, lenses=("performance", "security"))
    [finding] = result.findings
    assert (result.verdict, finding.severity) == ("REWORK", "major")
    assert set(finding.reviewers) == {"performance-reviewer", "security-reviewer"}


async def test_a_lens_that_fails_means_no_verdict(review, change, model):
    model.on(lens("security"), http_error(400, "invalid_request_error"))
    model.on(reviewer(), ship())
    result = await review(change, lenses=("tests", "security"))
    assert result.verdict is None
    assert result.summary.startswith("security-reviewer: ")


async def test_every_file_of_a_large_change_is_read_or_named(review, project, model):
    base = project.git("rev-parse", "HEAD")
    files = {f"src/m{n}.py": f"value = 'file {n}'\n" for n in range(301)}
    files["long.py"] = "".join(f"line_{n} = {n}\n" for n in range(20_001))
    head = project.commit({**files, "logo.png": b"\0\1", "yarn.lock": "pin\n" * 9000})
    model.on(reviewer(), ship(), repeat=True)
    result = await review(ReviewRequest(base=base, head=head))
    shown = {line for request in model.requests for line in request.first_message.splitlines()}
    assert {f"+{line}" for text in files.values() for line in text.splitlines()} <= shown
    assert len(model.requests) > 1
    assert result.verdict == "SHIP"
    assert [skipped.file for skipped in result.skipped] == ["logo.png", "yarn.lock"]


async def test_a_file_name_that_is_not_utf8_can_be_reviewed(review, project, model):
    base = project.git("rev-parse", "HEAD")
    project.git("config", "core.quotePath", "true")
    head = project.commit({"caf\udce9.txt": b"caf\xe9\n"})
    model.on(reviewer(), ship())
    assert (await review(ReviewRequest(base=base, head=head))).verdict == "SHIP"
