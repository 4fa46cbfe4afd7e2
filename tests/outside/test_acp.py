"""A real ACP agent, OpenCode, against the scripted model."""

import json

import pytest

from gitteam.demo.script import call, fix_first, lead, say, ship
from gitteam.events import ToolStarted, read_events
from tests.support.team import (
    add_task,
    coder_of,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    write,
)

pytestmark = pytest.mark.usefixtures("real_agents")


@pytest.fixture
def team_with(project, model, monkeypatch):
    """Return a function that makes a team in which one role runs on OpenCode."""
    offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    for name, value in offline.items():
        monkeypatch.setenv(name, value)
    # OpenCode wants `/v1` in the base URL, and asks a second model to title each session.
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/v1")
    model.on(lambda request: not request.tools, say("A title"), repeat=True)

    def team_with(name, **fields):
        defaults = {"description": "d", "agent": "opencode", "model": "anthropic/claude-sonnet-5-5"}
        front = json.dumps({"name": name, **defaults, **fields})
        project.commit({f".gitteam/agents/{name}.md": f"---\n{front}\n---\nOur {name}.\n"})
        team = make_team(project, env=list(offline), base_url=model.url)
        add_task(team, "a")
        return team

    return team_with


async def test_it_takes_a_task_gets_fix_first_fixes_it_and_lands(project, model, team_with):
    team = team_with("coder", disallowedTools="Bash(rm:*)")
    model.on(
        coder_of("a"),
        write("a.txt", "wrong\n"),
        call("Bash", command="rm README.md"),
        submit("Add a"),
        write("a.txt", "right\n"),
        submit("Add a"),
    )
    model.on(reviewer_of("a"), fix_first("a.txt", "wrong", "It says wrong."), ship())

    result = await team.run()

    assert result.exit_code == 0, result
    assert project.git("show", "main:a.txt") == "right"
    assert project.git("show", "main:README.md") == "# Sample"
    first, _, refused, sent_back, _ = requests_of(model, coder_of("a"))
    assert "opencode" in first.headers["user-agent"] and "Our coder." in first.first_message
    assert all(tool.startswith("gitteam_") for tool in first.tools)
    assert "rm:*" in refused.last_message
    assert sent_back.turn >= 3 and "It says wrong." in sent_back.last_message
    events = read_events(team.paths.events)[0]
    steps = [e.tool for e in events if isinstance(e, ToolStarted) and e.member == "coder-1"]
    assert steps == ["Write", "Bash", "Submit", "Write", "Submit"]


async def test_as_a_reviewer_it_has_only_gitteams_tools(model, team_with):
    team = team_with("reviewer")
    model.on(coder_of("a"), call("Write", file_path="a.txt", content="text\n"), submit())
    check = call("RunWithoutChange", command="test -e a.txt")
    model.on(reviewer_of("a"), call("Read", file_path="a.txt") + check, ship())

    assert (await team.run()).exit_code == 0
    first, second = requests_of(model, reviewer_of("a"))
    assert all(tool.startswith("gitteam_") for tool in first.tools)
    assert "text" in second.text and "Exit code 1." in second.text


async def test_it_is_never_left_to_pick_a_provider(model, team_with):
    team = team_with("coder", model="no-such-model")
    model.on(lead(), say("It is for the person."), repeat=True)
    (parked,) = (await team.run()).remaining
    assert "does not offer the model `no-such-model`" in parked.why
