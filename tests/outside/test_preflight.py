"""What is said when an outside agent cannot run. No real one is started."""

import os
from types import SimpleNamespace

import pytest

from gitteam.agent.outside.presets import program_for
from gitteam.agent.outside.program_access import ProgramHosts
from gitteam.config import Config
from gitteam.demo.script import lead, say
from gitteam.errors import GitteamError
from gitteam.roles.role import Role
from gitteam.sandbox.hosts.policy import Destination
from gitteam.workspace.approvals.asking import Approvals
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
    ],
)
def test_the_cause_and_the_fix_are_named(project, programs, fields, settings, complaint):
    install(programs, "codex-acp")
    with pytest.raises(GitteamError, match=complaint):
        make_agents(project, **settings).check_credentials([role(**fields)])


def test_on_macos_claude_code_needs_a_token_in_place_of_the_keychain(
    project, programs, monkeypatch
):
    install(programs, "claude")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setattr("gitteam.agent.outside.programs.sys", SimpleNamespace(platform="darwin"))
    agents, claude = make_agents(project, env=("OTHER",)), role(agent="claude-code")
    with pytest.raises(GitteamError, match=r"keychain(.|\n)*claude setup-token"):
        agents.check_credentials([claude])
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "a-dummy-token")
    agents.check_credentials([claude])


@pytest.mark.parametrize(
    ("variables", "hosts"),
    [
        ({}, "api.anthropic.com platform.claude.com console.anthropic.com 127.0.0.1:9"),
        (
            {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_BASE_URL": "https://me:pw@llm.test/v1"},
            "*.googleapis.com llm.test:443",
        ),
        (
            {
                "CLAUDE_CODE_USE_BEDROCK": "1",
                "ANTHROPIC_BASE_URL": "not a URL",
                "ANTHROPIC_BEDROCK_BASE_URL": "http://[::1]:4000",
            },
            "*.amazonaws.com *.api.aws [::1]:4000",
        ),
    ],
)
def test_the_program_gets_the_hosts_that_the_user_configured(monkeypatch, variables, hosts):
    for name, value in {**variables, "AWS_PROFILE": "work"}.items():
        monkeypatch.setenv(name, value)
    program = program_for(role(agent="claude-code"), Config())
    assert program.hosts(Config()) == hosts.split()
    assert ("AWS_PROFILE" in program.environment()) == ("CLAUDE_CODE_USE_BEDROCK" in variables)


async def test_the_person_is_asked_about_a_host_that_the_program_was_refused(project):
    approvals, seen = Approvals.of(project.paths, Config()), []
    approvals.events.emit = seen.append
    hosts = ProgramHosts(program_for(role(agent="claude-code"), Config()), Config(), approvals)
    destination = Destination("gateway.test", 443)
    assert [await hosts.allows(destination) for _ in range(2)] == [False, False]
    [notice] = seen
    assert (notice.request, "`claude-code`" in notice.text) == ("host:gateway.test", True)
    approvals.file.decide(notice.request, True)
    assert await hosts.allows(destination)


def test_an_agent_that_keeps_its_own_tools_is_no_teammate_without_trust(project, programs, model):
    install(programs, "codex-acp")
    project.configure(ci="true", agent="codex")
    result = project.gitteam("run", "--yes", "a goal", env={"OPENAI_API_KEY": "dummy"}, expect=2)
    assert 'trusted_agents = ["codex"]' in result.stderr and model.requests == []


async def test_a_missing_program_stops_the_run_before_any_model_call(project, model):
    team = make_team(project, agent="acp", agent_command="absent", trusted_agents=["acp"])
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
    team = make_team(project, trusted_agents=["acp"])
    add_task(team, "a")
    model.on(lead(), say("It is for the person."), repeat=True)
    (parked,) = (await team.run()).remaining
    assert parked.task.status == "parked" and "licence expired" in parked.why
