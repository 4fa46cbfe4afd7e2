"""`agent: acp`, with a program of the user's own."""

import sys
from pathlib import Path

import pytest

from gitteam.demo.script import lead, say
from tests.support.project import Project
from tests.support.team import add_task, make_team

AGENT = Path(__file__).with_name("small_acp_agent.py")


@pytest.mark.parametrize(
    ("agent", "options", "sign_in"),
    [("acp", "", ".mine/token.json"), ("gemini", "--needs-sign-in", ".gemini/oauth_creds.json")],
)
async def test_it_gets_only_its_sign_in_and_its_cost_counts(project, home, agent, options, sign_in):
    Project(home).write({sign_in: "{}", str(Path(sign_in).with_name("private.json")): "{}"})
    command = f"{sys.executable} {AGENT} {options}"
    front = f"agent: {agent}\ncommand: {command}\nsignIn: ~/.mine/token.json"
    project.commit({".gitteam/agents/lead.md": f"---\nname: lead\ndescription: d\n{front}\n---\n"})

    result = await make_team(project, read=[str(AGENT)]).run("Say what you see.")

    assert result.lead_says == f"I see {[Path(sign_in).name]}."
    assert result.cost_usd == 0.75


async def test_one_that_ignores_cancel_is_killed_and_its_last_call_counts(
    project, model, monkeypatch
):
    monkeypatch.setattr("gitteam.agent.outside.acp_agent._SECONDS_TO_STOP", 0.05)
    front = f"agent: acp\ncommand: {sys.executable} {AGENT} --ignore-cancel"
    project.commit(
        {".gitteam/agents/coder.md": f"---\nname: coder\ndescription: d\n{front}\n---\n"}
    )
    team = make_team(project, read=[str(AGENT)])
    add_task(team, "a")
    model.on(lead(), say("It is for the person."), repeat=True)

    (parked,) = (await team.run()).remaining

    assert "gave up: Too hard." in parked.why
