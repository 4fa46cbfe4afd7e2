"""Input past a limit is refused by name before it is read whole. Odd input crashes nothing."""

import os
import resource
import subprocess

import pytest

from gitteam.board import taskfile
from gitteam.config import parse_config
from gitteam.demo.script import call, lead, say
from gitteam.errors import GitteamError
from gitteam.roles.parse import parse_role
from tests.support.project import GITTEAM
from tests.support.team import add_easy_task, add_task, coder_of, landed_files, make_team

GIGABYTE = 1 << 30


def make_huge(path):
    """The file is sparse, so it takes no space."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.truncate(path, 2 * GIGABYTE)
    return path


def output_with_little_memory(project, *arguments, stdin=None):
    result = subprocess.run(
        [*GITTEAM, *arguments],
        cwd=project.root,
        stdin=stdin,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (GIGABYTE, GIGABYTE)),
    )
    assert "Traceback" not in result.stderr
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    ("file", "command", "limit"),
    [
        (".gitteam/config.toml", ("run", "--yes"), "limit of 50,000,000 bytes"),
        (".gitteam/agents/big.md", ("agents",), "limit of 50,000,000 bytes"),
        (".git/gitteam/default/mail/lead/new/1.json", ("inbox", "lead"), "limit is 4,000,000"),
    ],
)
def test_a_huge_file_is_refused(project, file, command, limit):
    make_huge(project.root / file)

    assert limit in output_with_little_memory(project, *command)


@pytest.mark.parametrize("command", [("task", "add", "T", "--body", "-"), ("send", "lead", "-")])
def test_huge_text_is_refused(project, tmp_path, command):
    with make_huge(tmp_path / "text").open() as text:
        assert "16,000,000 bytes" in output_with_little_memory(project, *command, stdin=text)


@pytest.mark.slow
def test_a_huge_transcript_parks_only_its_own_task(project, model):
    team = make_team(project)
    add_task(team, "a")
    add_easy_task(team, model, "b")
    model.on(coder_of("a"), call("GiveUp", reason="Not now."))
    model.on(lead(), say("Noted."), repeat=True)
    project.configure(ci="true")
    project.gitteam("run", "--yes", expect=1)
    for transcript in project.paths.transcripts.glob("*.jsonl"):
        make_huge(transcript)
    project.gitteam("task", "retry", "a")
    add_easy_task(team, model, "c")

    assert "limit of 100,000,000 bytes" in output_with_little_memory(project, "run", "--yes")
    assert "limit of 100,000,000" in output_with_little_memory(project, "doctor", "--skip-ci")
    assert landed_files(project) == {"b.txt", "c.txt"}


def test_a_long_config_is_refused():
    with pytest.raises(GitteamError, match="limit of 1,048,576 bytes"):
        parse_config(b"#" * 2_000_000, "config.toml")


async def test_a_long_goal_is_refused(project):
    with pytest.raises(GitteamError, match="the limit is 256,000"):
        await make_team(project).run("x" * 256_001)


@pytest.mark.parametrize(
    ("field", "problem"),
    [
        ('title: "\\U99999999"', "not valid YAML"),
        ("after: [" + "a," * 20_000 + "]", "20,000 items"),
        ("version: " + "9" * 5000, "format version"),
    ],
    ids=["escape", "items", "version"],
)
def test_odd_yaml_in_a_task_is_refused(field, problem):
    with pytest.raises(GitteamError, match=problem):
        taskfile.load(f"---\nid: a\n{field}\n---\n".encode())


def test_odd_yaml_in_a_role_is_read_as_text():
    aliases = "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    front = f'name: a\ndescription: "\\U99999999"\nmcpServers:\n  a0: &a0 x\n{aliases}'

    role, _ = parse_role(f"---\n{front}---\n", "a.md")

    assert role.description == '"\\U99999999"'
    assert not any(role.mcp_servers.values())
