"""Tests decisions made between runs, `log`, `cost`, the help texts and shell completion."""

import json
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest
import typer

from gitteam import events as ev
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.cli.main import build_app
from gitteam.demo.script import call, lead, say
from gitteam.errors import GitteamError
from gitteam.mailbox.mailbox import Mailbox
from gitteam.ui.log import EventFilter, log_line, read_log
from gitteam.ui.user_commands import UserCommands
from tests.support.project import GITTEAM
from tests.support.sample_events import HOSTILE, called, started, submitted, write_log
from tests.support.team import make_team
from tests.support.team_state import ask, busy_team

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(DOCS / "make_commands.py"))


def test_the_command_reference_matches_the_help(generator):
    page = (DOCS / "commands.md").read_text("utf-8")
    assert page == generator["reference"](), "Run `python docs/make_commands.py`."


def test_every_command_has_an_example_that_parses(generator):
    root = typer.main.get_command(build_app())
    for context in generator["contexts"](root, "gitteam"):
        example = re.search(r"Example: (gitteam .*)", context.command.help or "", re.DOTALL)
        assert example, f"`{context.command_path}` has no example"
        assert example[1].startswith(context.command_path)
        command, args = root, shlex.split(example[1].partition("\n\n")[0])[1:]
        while args and args[0] in getattr(command, "commands", ()):
            command = command.commands[args.pop(0)]
        command.make_context(context.command_path, args)


def test_the_help_lists_every_command_once_in_a_group(generator):
    text = generator["help_texts"]()["gitteam"]
    listed = re.findall(r"^  (\w+) ", text.partition("Start here:")[2], re.MULTILINE)
    assert listed[:5] == ["demo", "run", "watch", "status", "review"]
    assert sorted(listed) == sorted(typer.main.get_command(build_app()).commands)
    assert "Other commands" not in text, "Add the command to `GROUPS`."


def test_the_readmes_picture_needs_nothing_from_outside():
    svg = (DOCS / "app.svg").read_text("utf-8")
    assert re.findall(r"\w+://[^\"]*", svg) == ["http://www.w3.org/2000/svg"]
    assert "scripted" in svg


def test_with_no_terminal_gitteam_prints_help_and_watch_names_the_alternative(project):
    assert "Start here:" in project.gitteam().stdout
    assert "gitteam log --follow" in project.gitteam("watch", expect=2).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("appr", ["approve"]), ("answer c", ["csv"]), ("shutdown l", ["lead"])],
)
def test_the_shell_completes_commands_tasks_and_members(project, typed, offered):
    busy_team(project.paths)
    variables = {"COMP_WORDS": f"gitteam {typed}", "COMP_CWORD": str(len(typed.split()))}
    result = project.gitteam(env={"_GITTEAM_COMPLETE": "complete_bash", **variables})
    assert result.stdout.split() == offered


def test_decisions_wait_on_the_board_for_the_next_run(project):
    board = busy_team(project.paths)
    ask(board, "csv", "question", "Commas?")
    ask(board, "since", "change", "It edits the workflow.")
    ask(board, "zip", "plan", "Use gzip.")
    assert "gitteam run" in project.gitteam("answer", "csv", "-", stdin="tabs").stdout
    assert "still needs green CI" in project.json("approve", "since")["message"]
    project.gitteam("reject", "zip", "-m", "use zstd")
    decisions = [board.get(task_id).decision for task_id in ("csv", "since", "zip")]
    assert [(d.granted, d.reply) for d in decisions] == [
        (True, "tabs"),
        (True, ""),
        (False, "use zstd"),
    ]


def test_a_refusal_is_json_too(project):
    refusal = project.json("pause", expect=1)
    assert refusal["ok"] is False
    assert "not running" in refusal["message"]


def test_a_bare_approve_never_approves_a_held_change(project):
    board = busy_team(project.paths)
    ask(board, "since", "change", "It edits the workflow.")
    with pytest.raises(GitteamError, match="gitteam approve since"):
        UserCommands(project.paths).approve()
    assert board.get("since").awaits_decision


def test_a_note_that_nobody_would_read_is_refused_and_the_plan_stays(project):
    board, commands = Board(project.paths), UserCommands(project.paths)
    board.add(Task(id="a", title="A", approved=False), by="lead")
    with pytest.raises(GitteamError, match="takes no note"):
        commands.approve(note="but smaller")
    assert (board.get("a").status, board.get("a").approved) == ("pending", False)
    commands.approve()
    assert board.get("a").approved


async def test_feedback_between_runs_is_answered_before_any_task_starts(project, model):
    team = make_team(project)
    team.board.add(Task(id="a", title="A", approved=False, created_by="lead"))
    assert "`gitteam run`" in UserCommands(project.paths).reject(why="We need none of it")
    model.on(lead("We need none of it"), call("TaskUpdate", id="a", action="cancel"), say("Gone."))
    await team.run()
    assert (team.board.get("a").status, team.board.get("a").attempt) == ("cancelled", 0)


def test_rejecting_a_plan_names_the_tasks_that_stay(project):
    Board(project.paths).add(Task(id="gh-41", title="Imported", approved=False))
    assert UserCommands(project.paths).reject().endswith("`gitteam task cancel`: gh-41.")


def test_the_log_filters_by_task_member_and_trace(project):
    mailbox = Mailbox(project.paths, ["lead", "user", "coder-1"])
    first = mailbox.send("user", "coder-1", "why?")
    mailbox.send("user", "lead", "hello", task_id="csv")
    mailbox.send("coder-1", "user", "because", trace_id=first.id)

    def texts(**wanted):
        return [e.text for e in read_log(project.paths.events) if EventFilter(**wanted).accepts(e)]

    assert texts(task="CSV") == texts(member="lead") == ["hello"]
    assert texts(member="coder-1") == texts(trace=first.id) == ["why?", "because"]
    lines = project.gitteam("log", "--trace", first.id, "--json").stdout.splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["why?", "because"]


def test_the_log_follows_the_latest_run_in_safe_lines(project):
    write_log(project.paths.events, started(run="old", goal="earlier"), started(), called(1))
    command = [*GITTEAM, "log", "--follow"]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, text=True) as log:
        try:
            assert "Add export" in log.stdout.readline()
            write_log(project.paths.events, submitted("a", summary=HOSTILE))
            line = log.stdout.readline().rstrip()
        finally:
            log.terminate()
    assert "[a] submitted" in line
    assert line.isprintable()


def test_no_line_of_a_long_notice_looks_like_an_event():
    lines = log_line(ev.Notice(text="It failed:\n2030-01-01 00:00:00 landed")).splitlines()
    assert [line.startswith(" ") for line in lines] == [False, True]


def test_cost_is_split_and_an_unknown_price_is_not_taken_for_free(project):
    write_log(
        project.paths.events,
        *(started(run="old"), called(4, run="old", task_id="a", cache_read_tokens=0)),
        *(started(), called(1, task_id="a"), called(2, task_id="b", role="reviewer")),
        *(called(None, model="local"), ev.Notice(text="other")),
    )
    cost = project.json("cost")
    assert {name: share["cost_usd"] for name, share in cost["by_task"].items()} == {
        "a": 5,
        "b": 2,
        "(no task)": 0,
    }
    assert cost["by_role"]["reviewer"]["cost_usd"] == 2
    assert cost["total"]["cache_hit_rate"] == 2400 / 3200
    text = " ".join(project.gitteam("cost", "--last").stdout.split())
    assert "local 1,050 unpriced tokens" in text
    assert "Total $3.00 + 1,050 unpriced tokens 3 3,000 150 80%" in text
