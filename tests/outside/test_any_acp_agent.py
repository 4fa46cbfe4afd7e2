"""`agent: acp`, with a program of the user's own."""

import json
import socket
import sys
from pathlib import Path

import pytest

from gitteam.demo.script import lead, say, ship
from gitteam.events import AgentSaid, read_events
from tests.support.project import Project
from tests.support.team import add_task, landed_files, make_team, reviewer_of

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
    team = make_team(project, read=[str(AGENT)], trusted_agents=["acp"])
    add_task(team, "a")
    model.on(lead(), say("It is for the person."), repeat=True)

    (parked,) = (await team.run()).remaining

    assert "gave up: Too hard." in parked.why


@pytest.fixture
def scripted_team(project, home, tmp_path, monkeypatch):
    """Return a function that makes a team in which one role runs a shell script, signed in."""
    monkeypatch.setattr("gitteam.agent.outside.acp_agent._SECONDS_TO_STOP", 0.5)
    Project(home).write({".mine/token.json": '{"refresh": "first-token"}'})

    def scripted_team(role, script, **settings):
        (tmp_path / "script").write_text(script)
        command = f"{sys.executable} {AGENT} --script {tmp_path}/script"
        front = f"name: {role}\ndescription: d\nagent: acp\ncommand: {command}"
        text = f"---\n{front}\nsignIn: ~/.mine/token.json\n---\n"
        project.commit({f".gitteam/agents/{role}.md": text})
        read = [str(AGENT), f"{tmp_path}/script"]
        return make_team(project, read=read, trusted_agents=["acp"], **settings)

    return scripted_team


REFRESH = """
cd ~/.mine && echo '{"refresh": "second-token"}' > new && mv new token.json && cat token.json
"""


@pytest.mark.parametrize("kind", ["bubblewrap", "kernel", "none"])
async def test_a_trusted_teammate_uses_its_own_tools_and_its_refresh_is_saved(
    project, home, model, scripted_team, kind
):
    team = scripted_team("coder", f"echo done > a.txt; {REFRESH}", sandbox=kind)
    add_task(team, "a")
    model.on(reviewer_of("a"), ship())

    assert (await team.run()).exit_code == 0

    assert "a.txt" in landed_files(project)
    assert json.loads((home / ".mine/token.json").read_text()) == {"refresh": "second-token"}
    said = [e.text for e in read_events(team.paths.events)[0] if isinstance(e, AgentSaid)]
    assert '{"refresh": "[redacted]"}' in said


async def test_under_a_guard_its_own_tools_cannot_see_the_project(project, model, scripted_team):
    rules = {"permissions": {"deny": ["Read(./keys)"]}}
    project.commit({".claude/settings.json": json.dumps(rules), "keys": "hunter2"})
    team = scripted_team("coder", f"cat keys {project.root}/keys; echo tried", max_turns=1)
    add_task(team, "a")
    model.on(lead(), say("It is for the person."), repeat=True)

    await team.run()

    log = team.paths.events.read_text()
    assert "tried" in log and "hunter2" not in log


@pytest.mark.parametrize("kind", ["bubblewrap", "kernel"])
async def test_the_programs_sandbox_has_its_base_url_and_no_other_port_or_project_file(
    project, model, scripted_team, monkeypatch, kind
):
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setenv("MY_BASE_URL", model.url)
        ports = {"base": model.url.rpartition(":")[2], "other": other.getsockname()[1]}
        script = f"cat README.md {project.root}/README.md 2>/dev/null; touch x 2>/dev/null && ls\n"
        for name, port in ports.items():
            script += f"bash -c ': >/dev/tcp/127.0.0.1/{port}' 2>/dev/null && echo {name}\n"
        team = scripted_team("lead", script, sandbox=kind, env=["MY_BASE_URL"])

        assert (await team.run("Say what you reach.")).lead_says == "base"
