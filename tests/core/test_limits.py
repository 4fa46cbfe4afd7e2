"""Input past a limit is refused by name before it is read whole. Odd input crashes nothing."""

import os
import resource
import subprocess
import tracemalloc

import pytest

from gitteam.board import taskfile
from gitteam.board.board import Board
from gitteam.config import parse_config
from gitteam.demo.script import call, lead, say
from gitteam.errors import GitteamError
from gitteam.git import project_files
from gitteam.git.branch import Branch
from gitteam.roles.parse import parse_role
from tests.support.branch_commits import commit_on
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


def test_a_huge_file_on_the_board_is_named_and_the_other_tasks_are_read(project):
    team = make_team(project)
    add_task(team, "a")
    add_task(team, "b")
    add_task(team, "c")
    huge = b"x" * 100_000_000
    files = {taskfile.path_of("b"): huge, "notes/big.md": huge[:5_000_000]}
    branch = Branch(project.paths.repo.git, project.paths.board_ref)
    commit_on(branch, files)

    tracemalloc.start()
    board = Board(project.paths)
    tasks, problems = board.tasks(), board.problems
    with pytest.raises(GitteamError, match="limit of 4,000,000 bytes"):
        board.get("b")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < len(huge) / 2
    assert list(tasks) == ["a", "c"] and board.get("c") == tasks["c"] and board.notes() == {}
    assert len(problems) == 2 and all("limit of 4,000,000 bytes" in each for each in problems)


def test_a_huge_committed_file_is_refused(project, monkeypatch):
    monkeypatch.setattr(project_files, "_MAX_FILE_BYTES", 10)
    commit = project.commit({"AGENTS.md": "x" * 11, "CLAUDE.md": "x" * 10})
    files = project_files.CommittedFiles(project.paths.repo.git, commit)

    assert files.read("CLAUDE.md") == b"x" * 10
    with pytest.raises(GitteamError, match=r"AGENTS\.md is larger than the limit of 10 bytes"):
        files.read("AGENTS.md")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["events.jsonl", "run.json"])
def test_a_huge_file_of_the_state_is_named(project, name):
    make_huge(project.paths.state / name)

    assert "emory" not in output_with_little_memory(project, "status")
    assert name in output_with_little_memory(project, "doctor", "--skip-ci")


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "x = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", ' "a.\\"" ', "'a'"])
def test_a_toml_key_of_many_parts_is_refused(form, part):
    text = "\n" + form.format(".".join([part] * 100))

    with pytest.raises(GitteamError, match=r"more than 50 dotted parts \(at line 2\)"):
        parse_config(text.encode(), "config.toml")
