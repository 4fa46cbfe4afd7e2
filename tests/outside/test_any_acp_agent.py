"""`agent: acp`, with a program of the user's own."""

import sys
from pathlib import Path

import pytest

from tests.support.project import Project
from tests.support.team import make_team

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
