"""False passes, against the default sandbox and the real reviewer on a scripted model."""

import subprocess
import sys

import pytest

from gitteam.agent.agents import Agents
from gitteam.agent.wiring import open_workspaces
from gitteam.config import Config
from gitteam.demo.script import ScriptedReply, call, reviewer, say, ship
from gitteam.events import CIFinished, EventLog
from gitteam.gate.base import Failed, Landed
from gitteam.model.budget import Budget
from gitteam.review.reviewer import AgentReviewer
from gitteam.roles.library import load_roles
from gitteam.secrets import Secrets
from gitteam.workspace.base import Lease
from tests.support.script import http_error


@pytest.fixture
async def sandboxed(rig):
    pools = []

    async def start(**settings):
        config = Config(setup="", **settings)
        pools.append(await open_workspaces(rig.paths, config, Secrets()))
        rig.restart(workspaces=pools[-1], setup="", **settings)
        return pools[-1]

    yield start
    await rig.gate.close()
    for pool in pools:
        await pool.close()


@pytest.fixture
async def reviewed(rig, model):
    config, roles = Config(max_turns=4), load_roles(rig.project.root)
    shared = {"repo": rig.paths.repo, "config": config, "roles": roles}
    agents = Agents(
        **shared,
        budget=Budget(None, "run", config),
        events=EventLog(),
        transcripts=rig.paths.transcripts,
        secrets=Secrets(),
    )
    rig.restart(reviewer=AgentReviewer(**shared, agents=agents))
    yield rig
    await agents.close()


@pytest.mark.parametrize(
    "reply",
    [
        say("Verdict: SHIP"),
        ScriptedReply(),
        http_error(400, "invalid_request_error"),
        call("Read", file_path="a"),
    ],
    ids=["prose", "silence", "error", "endless"],
)
async def test_a_reviewer_that_never_calls_verdict_lands_nothing(reviewed, model, reply):
    model.on(reviewer(), reply, repeat=True)

    failed = await reviewed.submit(reviewed.work("a"))

    assert isinstance(failed, Failed) and "no verdict" in failed.text
    assert model.requests and reviewed.landed() == []


async def test_the_reviewer_reads_the_task_the_last_red_run_and_the_scope_note(reviewed, model):
    model.on(reviewer(), ship(), repeat=True)
    first = reviewed.work("a", {"a": "BAD\n"}, body="Make it fine.")
    await reviewed.submit(first)

    await reviewed.submit(reviewed.work("a", on=first.commit, body="Make it fine.", scope=("b",)))

    briefing = model.requests[-1].first_message
    assert all(fact in briefing for fact in ("Make it fine.", "a: BAD", "outside the task's scope"))
    assert reviewed.landed() == ["a"]


async def test_an_ignored_file_that_a_teammate_left_does_not_make_ci_green(rig, sandboxed):
    rig.project.commit({".gitignore": "*.gen\n", "check": "true\n"})
    rig.project.write({"data.gen": "the user's\n"})
    pool = await sandboxed(ci="sh check; result=$?; touch data.gen; exit $result")
    assert (await rig.gate.test_target()).ok
    workspace = await pool.open(Lease(purpose="task", commit=rig.tip, branch="work"))
    await workspace.write("data.gen", b"left behind\n")
    await workspace.close()

    returned = await rig.submit(rig.work("a", {"check": "test -f data.gen\n"}))

    assert returned.cause == "ci"


@pytest.mark.parametrize("sandbox", ["auto", "kernel", "none"])
async def test_ci_does_not_pass_by_importing_the_users_checkout(rig, sandboxed, sandbox):
    rig.project.commit({".gitignore": ".venv\n", "src/sample.py": "WORKS = True\n"})
    venv = rig.project.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "editable.pth").write_text(f"{rig.project.root}/src\n")
    await sandboxed(
        ci=f"{venv}/bin/python -c 'import sample; assert sample.WORKS'", sandbox=sandbox
    )

    outcome = await rig.submit(rig.work("a", {"src/sample.py": "WORKS = False\n"}))

    assert not isinstance(outcome, Landed)


async def test_ci_that_outlasts_its_time_limit_is_red(rig, sandboxed):
    await sandboxed(ci="test ! -f a || { echo begun; sleep 60; }", ci_timeout=3)

    returned = await rig.submit(rig.work("a"))

    assert "ran out of time" in returned.text
    assert "begun" in (rig.paths.ci_logs / rig.seen(CIFinished)[0].log).read_text()


async def test_ci_that_is_killed_is_not_blamed_on_the_author(rig, sandboxed):
    await sandboxed(ci="kill -9 $$")

    assert isinstance(await rig.submit(rig.work("a")), Failed)
    assert [event.outcome for event in rig.seen(CIFinished)] == ["killed"] * 3
