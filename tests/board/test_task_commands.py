import subprocess
import sys
from pathlib import Path

import pytest

from gitteam.board import taskfile
from gitteam.board.task import Task
from gitteam.cli.task_editor import edit_task
from gitteam.errors import GitteamError
from tests.support.project import GITTEAM


def test_sixteen_processes_claim_one_task_and_one_owns_it(project, board):
    board.add(Task(id="a", title="A"))
    claims = {
        name: subprocess.Popen(
            [*GITTEAM, "task", "claim", "a", "--as", name],
            cwd=project.root,
            stderr=subprocess.PIPE,
            text=True,
        )
        for name in (f"person-{number}" for number in range(16))
    }
    results = {name: (p.communicate()[1], p.returncode) for name, p in claims.items()}

    task = board.get("a")
    assert (task.claimed_by, task.attempt) == ("person", 1)
    assert results.pop(task.owner) == ("", 0)
    assert all(code == 1 and f"owned by {task.owner}." in e for e, code in results.values())


def test_add_takes_every_detail_and_a_persons_scope_is_strict(project, board):
    board.add(Task(id="1", title="Tests"), Task(id="2", title="Schema"))
    added = project.gitteam(
        *("task", "add", "--since is ignored", "--body", "-", "--after", "2", "--land-with", "1"),
        *("--accept", "- one", "--accept", "two", "--type", "Change", "--role", "coder"),
        *("--scope", "src/**", "--plan-first"),
        stdin="Line one\r\nLine two\r\n",
    )
    task = board.get(added.stdout.strip())
    assert (task.title, task.body) == ("--since is ignored", "Line one\nLine two")
    assert (task.acceptance, task.after, task.land_with) == (("- one", "two"), ("2",), "1")
    assert (task.role, task.scope, task.strict_scope) == ("coder", ("src/**",), True)
    assert task.plan_first and task.approved
    assert project.json("task", "show", task.id)["blocked_by"] == ["2", "1"]


@pytest.mark.parametrize(
    ("args", "error_text"),
    [
        (("add", "T", "--role", "codr"), "coder"),
        (("add", "T", "--bdy", "x"), "--body"),
        (("add", "T", "--type", "research", "--land-with", "csv"), "no commit"),
        (("claim", "csv", "--as", ""), "--as"),
        (("cancel", "csv", "cvs"), "no task `cvs`"),
        (("import", "missing.md"), "Cannot read missing.md"),
        (("import", "README.md"), "no open items"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(project, board, args, error_text):
    board.add(Task(id="csv", title="CSV"))
    before = board.tasks()
    assert error_text in project.gitteam("task", *args, expect=2).stderr
    assert board.tasks() == before


def test_list_shows_text_as_text_and_names_broken_files(project, board, commit_by_hand):
    board.add(Task(id="7", title="\x1b[2J[red]Hi"), Task(id="b", title="B", after=("7",)))
    commit_by_hand(project, {taskfile.path_of("bad"): b"\xff"})
    listed = project.gitteam("task", "list")
    assert listed.stdout.splitlines() == [
        "ID  STATUS   OWNER  TITLE",
        "7   pending  -      \\x1b[2J[red]Hi",
        "b   pending  -      B  (waits for 7)",
    ]
    assert taskfile.path_of("bad") in listed.stderr
    rows = [[row[key] for key in ("id", "status", "owner")] for row in project.json("task", "list")]
    assert rows == [["7", "pending", None], ["b", "pending", None]]


def test_release_cancel_and_retry(project, board):
    board.add(Task(id="a", title="A"), Task(id="b", title="B", after=("a",)))
    board.apply("a", "claim", by="ada", owner="ada", claimed_by="person")
    assert project.gitteam("task", "release", "A").stdout == "a is pending.\n"
    assert "b still waits for a" in project.gitteam("task", "cancel", "a").stderr
    assert project.gitteam("task", "retry", "a").stdout == "a is pending.\n"


def test_a_script_edits_the_plan_and_reads_each_answer_as_json(project, board):
    board.add(Task(id="a", title="A"), Task(id="b", title="B", body="Old", acceptance=("x",)))
    fields = ("--title", "- New", "--after", "a", "--accept", "")
    assert project.json("task", "edit", "b", *fields) == {"ok": True, "message": "Saved b."}
    task = board.get("b")
    assert (task.title, task.body, task.after, task.acceptance) == ("- New", "Old", ("a",), ())
    refusal = project.json("task", "edit", "a", "--after", "b", expect=2)
    assert not refusal["ok"] and "a -> b" in refusal["message"]
    assert project.json("task", "cancel", "a") == {"ok": True, "message": "a is cancelled."}
    assert project.json("task", "retry", "a") == {"ok": True, "message": "a is pending."}
    assert not project.json("task", "release", "a", expect=1)["ok"]


def test_a_checklist_from_windows_is_imported_in_order_in_one_commit(project, board):
    titles = [f"Étape {number}" for number in range(300)]
    project.write({"TODO.md": "\ufeff" + "".join(f"- [ ] {title}\r\n\r\n" for title in titles)})
    ids = project.gitteam("task", "import", "TODO.md").stdout.split()
    assert [(t.id, t.title) for t in board.tasks().values()] == list(zip(ids, titles, strict=True))
    assert project.git("rev-list", "--count", project.paths.board_ref) == "1"


@pytest.mark.parametrize("args", [("task", "add", "T"), ("task", "list"), ("send", "lead", "Hi")])
def test_everyday_commands_load_no_heavy_library(project, board, args):
    project.configure(teammates=2)
    board.add(Task(id="a", title="A"))
    result = project.gitteam(*args, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"pydantic", "yaml", "asyncio", "rich", "anthropic", "git"}


@pytest.fixture
def edit(board, tmp_path, monkeypatch):
    """Runs `task edit` with an editor that replaces some text and then runs a command."""
    editor = tmp_path / "my editor.py"

    def run(old, new, then="true", task_id="a"):
        editor.write_text(
            "import pathlib, subprocess, sys\n"
            "path = pathlib.Path(sys.argv[1])\n"
            f"assert {old!r} in path.read_text()\n"
            f"path.write_text(path.read_text().replace({old!r}, {new!r}))\n"
            f"sys.exit(subprocess.call({then!r}, shell=True, cwd={str(board.paths.repo.root)!r}))"
        )
        monkeypatch.setenv("EDITOR", f"{sys.executable} '{editor}'")
        return edit_task(board, task_id)

    board.add(Task(id="a", title="Old: title", body="Old body", scope=("lib/",), closes=7))
    return run


def test_an_edit_keeps_what_happened_to_the_task_meanwhile(board, edit):
    assert edit("Old", "New", then="gitteam task claim a --as ada")
    task = board.get("a")
    assert (task.title, task.body, task.owner) == ("New: title", "New body", "ada")
    assert (task.approved, task.strict_scope, task.closes) == (True, False, 7)
    assert edit("lib/", "src/") and board.get("a").strict_scope
    assert not edit("\n", "\r\n")


@pytest.mark.parametrize(
    ("line", "error_text"),
    [
        ("after: [", "not valid YAML"),
        ("after: [nope]", "no task `nope`"),
        ("after: [a]", "a -> a"),
        ("status: completed", "`status` cannot be edited"),
    ],
)
def test_a_bad_edit_is_kept_and_opened_again(board, edit, line, error_text):
    with pytest.raises(GitteamError, match="exited with 1"):
        edit("Old body", "An hour of typing", then="false")
    with pytest.raises(GitteamError, match=error_text) as caught:
        edit("after: []", line)
    assert "gitteam task edit a" in caught.value.fix
    assert board.get("a").body == "Old body"
    edit(line, "")
    assert board.get("a").body == "An hour of typing"
    assert not list((board.paths.state / "edits").iterdir())


def test_edit_repairs_a_broken_file(project, board, edit, commit_by_hand):
    broken = board.source("a").replace(b'"pending"', b"pendng")
    commit_by_hand(project, {taskfile.path_of("a"): broken})
    assert edit("pendng", "pending")
    assert (board.get("a").body, board.problems) == ("Old body", [])


def test_notes_are_listed_shown_and_written(project, board):
    project.gitteam("notes", "write", "decisions", "- Use UTC.")
    project.gitteam("notes", "write", "decisions", "-", "--append", stdin="- Use tabs.\r\n")
    assert project.gitteam("notes", "show", "decisions").stdout == "- Use UTC.\n- Use tabs.\n"
    assert project.gitteam("notes").stdout == "decisions  - Use UTC. - Use tabs.\n"
    assert "`decisions`" in project.gitteam("notes", "show", "decision", expect=2).stderr


def test_start_claims_a_task_and_prints_a_worktree(project, board):
    board.add(Task(id="a", title="A"))
    folder = Path(project.gitteam("task", "start", "a", "--as", "ada").stdout.removesuffix("\n"))
    assert (folder / "README.md").is_file()
    assert board.get("a").owner == "ada"
    assert "ada" in project.gitteam("task", "start", "a", "--as", "bob", expect=1).stderr
