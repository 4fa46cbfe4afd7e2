"""What is said when an outside agent cannot run. No real one is started."""

import os

import pytest

from gitteam.demo.script import lead, say
from gitteam.errors import GitteamError
from gitteam.roles.role import Role
from tests.support.agent_bench import Bench
from tests.support.team import add_task, make_team


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Make a folder that comes first on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


def install(folder, name, script="exit 1"):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def make_agents(project, **settings):
    bench = Bench(project, model=None)
    bench.restart(**settings)
    return bench.agents


def role(**fields):
    return Role(name="coder", description="", prompt="", **fields)


@pytest.mark.parametrize(
    ("fields", "settings", "complaint"),
    [
        ({"agent": "claude"}, {}, "Did you mean `claude-code`"),
        ({"agent": "acp"}, {}, "Set `command` in the role"),
        ({"agent": "acp", "command": "agent 'open"}, {}, "is broken"),
        ({}, {"agent": "acp", "agent_command": "absent --acp"}, "`absent`, which is not on PATH"),
        ({"agent": "gemini", "command": "absent"}, {}, "npm install --global @google/gemini-cli"),
        ({"agent": "codex"}, {}, "not signed in(.|\n)*Run `codex login`"),
        ({"agent": "codex"}, {"sandbox": "docker"}, "cannot run in a container"),
    ],
)
def test_the_cause_and_the_fix_are_named(project, programs, fields, settings, complaint):
    install(programs, "codex-acp")
    with pytest.raises(GitteamError, match=complaint):
        make_agents(project, **settings).check_credentials([role(**fields)])


async def test_it_is_granted_its_own_sign_in_and_no_more(project, programs, home):
    install(programs, "codex-acp")
    (home / ".codex").mkdir()
    (home / ".codex/auth.json").touch()
    agents, codex = make_agents(project), role(agent="codex")
    agents.check_credentials([codex])
    assert agents.describe(codex).endswith("is granted the network, ~/.codex/auth.json")
    grants = agents.grants(codex)
    assert (grants.network, grants.read) == (True, (programs / "codex-acp",))
    assert [str(path) for path in grants.home_files] == [".codex/auth.json"]
    assert grants.write != agents.grants(codex).write, "each workspace has a socket of its own"
    assert agents.grants(role()).network is False
    await agents.close()
    assert not grants.write[0].exists()


async def test_a_missing_program_stops_the_run_before_any_model_call(project, model):
    team = make_team(project, agent="acp", agent_command="absent")
    with pytest.raises(GitteamError, match="not on PATH"):
        await team.run("a goal")
    assert model.requests == []


@pytest.mark.parametrize("agent", ["acp", "claude-code"])
async def test_a_program_that_dies_parks_the_task_with_its_error_output(
    project, model, programs, agent
):
    install(programs, "broken", "echo licence expired >&2; exit 1")
    coder = f"---\nname: coder\ndescription: d\nagent: {agent}\ncommand: broken\n---\n"
    project.commit({".gitteam/agents/coder.md": coder})
    team = make_team(project)
    add_task(team, "a")
    model.on(lead(), say("It is for the person."), repeat=True)
    (parked,) = (await team.run()).remaining
    assert parked.task.status == "parked" and "licence expired" in parked.why
