"""Real outside agents get the goal, its pictures and an edit to their task."""

import json

import pytest

from gitteam.demo.script import call, lead, reviewer, say, ship
from gitteam.team.lifecycle import tasks
from tests.support.team import coder_of, make_team, requests_of, submit, write
from tests.team.test_goals import PNG, pictures

pytestmark = pytest.mark.usefixtures("real_agents")


@pytest.mark.parametrize("agent", ["claude-code", "opencode"])
async def test_an_outside_agent_gets_the_whole_brief(project, model, monkeypatch, tmp_path, agent):
    offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    for name, value in offline.items():
        monkeypatch.setenv(name, value)
    role = {"name": "coder", "description": "Codes.", "agent": agent}
    if agent == "opencode":
        role["model"] = "anthropic/claude-sonnet-5-5"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/v1")
    project.commit({".gitteam/agents/coder.md": f"---\n{json.dumps(role)}\n---\nOur coder.\n"})
    team = make_team(project, env=list(offline), base_url=model.url)
    (tmp_path / "screen.png").write_bytes(PNG)

    def edit(_):
        tasks.edit(team.board, "a", {"acceptance": ("It keeps the old name.",)}, "user")
        return write("a.txt")

    create = call("TaskCreate", id="a", title="A", body="body-of-a.")
    model.on(lambda request: not request.tools, say("A title"), repeat=True)
    model.on(lead(), create, say("Done."), repeat=True)
    model.on(coder_of("a"), edit, submit(), repeat=True)
    model.on(reviewer(), ship())

    assert (await team.run("the-goal", attach=[tmp_path / "screen.png"])).exit_code == 0

    first, *_, last = requests_of(model, coder_of("a"))
    assert "the-goal" in first.text and pictures(first) == [("image/png", PNG)]
    assert "It keeps the old name." in last.text
