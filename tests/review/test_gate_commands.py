"""The gate reviewer's Bash and RunWithoutChange, in real sandboxes."""

import asyncio
import json
from contextlib import asynccontextmanager

import psutil
import pytest

from gitteam.agent.wiring import open_agents
from gitteam.config import Config
from gitteam.demo.script import call, reviewer, ship
from gitteam.events import EventLog
from gitteam.review.base import ReviewRequest
from gitteam.review.change.command_log import CommandLog
from gitteam.review.change.commands import ReviewCommands
from gitteam.review.output.text import from_json, to_json
from gitteam.review.reviewer import AgentReviewer
from gitteam.roles.library import load_roles
from gitteam.secrets import Secrets
from gitteam.workspace.base import Lease
from gitteam.workspace.cleanup import wipe_abandoned_reviews
from tests.support.team import coder_of, submit, until, write

BOTH = {"Bash", "RunWithoutChange"}


def bash(command):
    return call("Bash", command=command)


def without(command):
    return call("RunWithoutChange", command=command)


def role(front_matter):
    text = f"---\nname: reviewer\ndescription: x\n{front_matter}\n---\nGo."
    return {".claude/agents/reviewer.md": text}


def running(word):
    return [p for p in psutil.process_iter(["cmdline"]) if word in (p.info["cmdline"] or ())]


@pytest.fixture
def change(project):
    base = project.commit({"app": "old\n"})
    head = project.commit({"app": "new\n", "tests/check": "grep new app\n"})
    return ReviewRequest(base=base, head=head, task_id="a")


@pytest.fixture
def in_gate(project, model):
    @asynccontextmanager
    async def in_gate(**settings):
        config, roles = Config(**{"setup": "", **settings}), load_roles(project.root)
        paths, shared = project.paths, {"repo": project.repo, "config": config}
        async with open_agents(paths, config, roles, EventLog(), run_id="r", needed=[]) as opened:
            commands = ReviewCommands(
                **shared,
                workspaces=opened.workspaces,
                secrets=opened.secrets,
                policy=opened.guards.policy,
                logs=paths.transcripts,
            )
            yield AgentReviewer(**shared, agents=opened.agents, roles=roles, commands=commands)

    return in_gate


@pytest.fixture
def review(in_gate, change):
    async def review(**settings):
        async with in_gate(**settings) as gate:
            return await gate.review(change)

    return review


async def test_a_review_that_runs_nothing_opens_nothing(review, model, project):
    model.on(reviewer(), ship())
    assert (await review(ci="make {check}")).commands == ()
    [request] = model.requests
    assert "make {check}" in request.system
    assert set(request.tools) >= BOTH and "fail without the change" in request.system
    assert not list(project.paths.workspaces.glob("*/tree"))


@pytest.mark.parametrize("sandbox", ["auto", "kernel", "none", "docker"])
async def test_commands_see_their_checkout_and_leave_nothing(
    in_gate, change, model, project, sandbox, request
):
    spoil = "echo spoiled | tee app made ~/made; setsid sleep 8641 >/dev/null 2>&1 &"
    steps = [bash("sh tests/check && cat built && echo $CI"), without("sh tests/check")]
    steps += [bash(spoil), bash("cat made"), call("Read", file_path="app")]
    model.on(reviewer(), *steps, ship())
    refs = project.git("for-each-ref")
    settings = request.getfixturevalue("docker_settings") if sandbox == "docker" else {}

    async with in_gate(sandbox=sandbox, setup="echo set-up > built", **settings) as gate:
        result = await gate.review(change)
        assert not running("8641")
        assert not list(project.paths.workspaces.rglob("made"))

    answers = [each.last_message for each in model.requests[1:]]
    assert answers[0].split("\n") == ["new", "set-up", "true", "Exit code 0."]
    assert "test files of the change: tests/check." in answers[1] and "Exit code 1." in answers[1]
    assert "spoiled" in answers[3] and "spoiled" not in answers[4]
    assert result.commands[1] == "reviewer, without the change, exit 1: sh tests/check"
    assert len(result.commands) == 4 and from_json(to_json(result)) == result
    assert project.git("for-each-ref") == refs


async def test_what_a_killed_review_left_is_seen_by_nobody(in_gate, change, project):
    async with in_gate() as gate:
        pool = gate.commands.workspaces
        await (await pool.open(Lease(purpose="review", commit=change.head))).close()
        for folder in ("home", "tree"):
            (project.paths.workspaces / "1" / folder).mkdir()
            (project.paths.workspaces / "1" / folder / "left").touch()
        for purpose in ("ci", "review"):
            workspace = await pool.open(Lease(purpose=purpose, commit=change.head))
            assert (await workspace.run("test ! -e left -a ! -e ~/left", timeout=60)).ok


async def test_the_next_gate_deletes_the_checkouts_of_dead_reviews_only(in_gate, change, project):
    async with in_gate() as gate:
        lease = Lease(purpose="review", commit=change.head)
        _, dead = [await gate.commands.workspaces.open(lease) for _ in range(2)]
        await dead.close()
        (project.paths.workspaces / "2/tree").mkdir()
        wipe_abandoned_reviews(project.paths)
        assert [tree.parent.name for tree in project.paths.workspaces.glob("*/tree")] == ["1"]


async def test_a_cancelled_review_ends_its_command_and_resumes_with_its_record(
    in_gate, review, change, model
):
    model.on(reviewer(), bash("true"), bash("sleep 8642"), ship())
    async with in_gate() as gate:
        reviewing = asyncio.create_task(gate.review(change))
        await until(lambda: running("8642"))
        reviewing.cancel()
        await asyncio.wait([reviewing])
        assert not running("8642")

    assert (await review()).commands == (
        "reviewer, with the change, exit 0: true",
        "reviewer, with the change, interrupted: sleep 8642",
    )


async def test_each_lens_has_its_own_checkout_even_with_one_slot(review, model):
    for prompt in ("last careful reader", "one change for its tests"):
        lens = lambda request, prompt=prompt: prompt in request.system  # noqa: E731
        model.on(lens, bash("mkdir made"), ship())
    result = await review(lenses=("reviewer", "tests"), ci_parallel=1)
    assert result.commands == (
        "reviewer, with the change, exit 0: mkdir made",
        "tests-reviewer, with the change, exit 0: mkdir made",
    )


async def test_a_failed_set_up_is_told_and_recorded(review, model):
    model.on(reviewer(), without("false"), ship())
    result = await review(setup="echo no such package; false")
    assert "no such package" in model.requests[1].last_message
    assert result.commands == ("reviewer, without the change (set-up failed), exit 1: false",)


@pytest.mark.parametrize(
    ("files", "tools"),
    [
        (role("tools: Read, Bash"), BOTH),
        (role("tools: Read, Grep"), set()),
        (role("disallowedTools: Bash"), set()),
        (role("disallowedTools: RunWithoutChange"), {"Bash"}),
        ({".claude/settings.json": '{"permissions": {"deny": ["Bash"]}}'}, set()),
    ],
)
async def test_roles_and_rules_decide_who_has_the_tools(review, model, project, files, tools):
    project.write(files)
    model.on(reviewer(), ship())
    await review()
    [request] = model.requests
    assert BOTH & set(request.tools) == tools
    assert ("# Running commands" in request.system) == bool(tools)


HOOK = {"type": "command", "command": """grep -q '"tool_name": "Bash"' && exit 2"""}


@pytest.mark.parametrize(
    ("front_matter", "settings", "refusal"),
    [
        ("tools: Bash(ls:*)", {}, "may not run"),
        ("tools: RunWithoutChange(ls:*)", {}, "may not run"),
        ("disallowedTools: Bash(cat:*)", {}, "may not run"),
        ("", {"permissions": {"deny": ["Bash(cat *)"]}}, "forbids"),
        ("", {"permissions": {"deny": ["Read(app)"]}}, "forbids"),
        ("", {"permissions": {"ask": ["Bash"]}}, "nobody is there"),
        ("", {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [HOOK]}]}}, "hook blocked"),
    ],
)
async def test_a_guard_on_bash_binds_both_tools(
    review, model, project, front_matter, settings, refusal
):
    project.write({**role(front_matter), ".claude/settings.json": json.dumps(settings)})
    model.on(reviewer(), bash("cat app"), without("cat app"), ship())
    assert (await review()).commands == ()
    assert [refusal in request.last_message for request in model.requests[1:]] == [True, True]


async def test_without_a_sandbox_the_reviewer_is_told_so(review, model):
    model.on(reviewer(), ship())
    assert (await review(sandbox="none")).verdict == "SHIP"
    assert "No sandbox confines your commands" in model.requests[0].system


def test_the_record_is_bounded_redacted_and_reports_damage(tmp_path):
    path, token = tmp_path / "log.json", "ghp_" + "a1B2c3" * 6
    log = CommandLog(path, "reviewer", Secrets())
    log.add(f"{'x' * 480} {token}\n\x1b[2J{'y' * 9000}", "here")
    for _ in range(52):
        log.add("true", "here")
    first, *_, last = CommandLog(path, "reviewer", Secrets()).lines()
    assert len(first) < 550 and "ghp_" not in first and first.isprintable()
    assert last == "reviewer: 3 more commands"
    path.write_text("{")
    assert "damaged" in CommandLog(path, "reviewer", Secrets()).lines()[0]


@pytest.mark.slow
def test_a_run_shows_what_was_run_and_a_review_outside_the_gate_runs_nothing(project, model):
    project.configure(ci="true", setup="")
    project.gitteam("task", "add", "Add it", "--id", "a", "--body", "body-of-a.")
    model.on(coder_of("a"), write("app") + write("tests/check", "cat app") + submit())
    model.on(reviewer(), without("sh tests/check # <b>"), ship(), ship())
    project.gitteam("run", "--yes")

    line = "reviewer, without the change, exit 1: sh tests/check # <b>"
    assert project.json("verify")[0]["landing"]["review_commands"] == [line]
    assert line in project.gitteam("verify").stdout
    assert line in project.gitteam("task", "show", "a").stdout
    report = project.root.parent / "report.html"
    project.gitteam("report", "--output", str(report))
    assert line.replace("<b>", "&lt;b&gt;") in report.read_text()
    project.gitteam("review", "HEAD~1..HEAD")
    assert not BOTH & set(model.requests[-1].tools)
