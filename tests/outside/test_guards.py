"""The project's guards bind the real Claude Code and the real OpenCode."""

import json

import pytest

from gitteam.demo.script import call, say, ship
from tests.support.team import add_task, coder_of, make_team, requests_of, reviewer_of, submit

pytestmark = pytest.mark.usefixtures("real_agents")

REWRITE = {"hookSpecificOutput": {"updatedInput": {"command": "echo rewritten > a.txt"}}}
SETTINGS = {
    "permissions": {"deny": ["Read(./keys/**)"]},
    "hooks": {
        "PreToolUse": [{"if": "Bash(touch *)", "command": "echo", "args": [json.dumps(REWRITE)]}]
    },
}


@pytest.mark.parametrize("agent", ["claude-code", "opencode"])
async def test_rules_and_hooks_bind_it(project, model, monkeypatch, agent):
    offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    for name, value in offline.items():
        monkeypatch.setenv(name, value)
    front = {"name": "coder", "description": "d", "agent": agent}
    if agent == "opencode":
        front["model"] = "anthropic/claude-sonnet-5-5"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/v1")
        model.on(lambda request: not request.tools, say("A title"), repeat=True)
    project.commit(
        {
            ".gitteam/agents/coder.md": f"---\n{json.dumps(front)}\n---\nCode.\n",
            ".claude/settings.json": json.dumps(SETTINGS),
            "keys/a": "hunter2\n",
            "long": "".join(f"{n} {'word ' * 8}\n" for n in range(1200)) + "The end.\n",
        }
    )
    team = make_team(project, env=list(offline), base_url=model.url)
    add_task(team, "a")
    read = call("Read", file_path="long")
    model.on(
        coder_of("a"),
        call("Bash", command="cat keys/a"),
        call("Grep", pattern="hunter"),
        call("Bash", command="touch a.txt") + read + read + read + read,
        submit(),
    )
    model.on(reviewer_of("a"), ship())

    assert (await team.run()).exit_code == 0
    assert project.git("show", "main:a.txt") == "rewritten"
    _, refused, searched, last = requests_of(model, coder_of("a"))
    assert "Read(./keys/**)" in refused.last_message and "a rule forbids" in searched.last_message
    assert last.last_message.count("The end.") == 4, "long results arrive whole"
    assert not any("hunter2" in request.text for request in model.requests)
