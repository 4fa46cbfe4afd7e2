"""Tests the decisions that `gitteam run` takes on its own terminal, through a real shell."""

import asyncio
import shlex
import sys
import termios
import threading

import pytest

from gitteam.demo.script import call, lead, reviewer, say, ship
from gitteam.team.state.run_info import active_run
from tests.support.hosts_fixtures import get
from tests.support.script import http_error, using
from tests.support.team import (
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    submit,
    until,
    write,
)
from tests.support.terminal_driver import Terminal

slow = pytest.mark.slow
both_terminals = pytest.mark.parametrize("term", ["xterm", pytest.param("dumb", marks=slow)])
ASK = call("AskHuman", question="Which colour?")


@pytest.fixture
def term():
    return "xterm"


@pytest.fixture
def terminal(project, model, term):
    project.configure(ci="true", budget_usd=7)
    model.on(reviewer(), ship(), repeat=True)
    terminal = Terminal(project, term)
    yield terminal
    terminal.shell.close(force=True)


@pytest.fixture
def task(project):
    make_team(project).add_task("Wrong title", "body-of-a.", id="a")


def told_to_a(model):
    return str(requests_of(model, coder_of("a"))[-1].body["messages"])


def modes(terminal):
    return termios.tcgetattr(terminal.shell.child_fd)


@both_terminals
def test_a_whole_run_is_decided_in_place(project, model, terminal):
    model.on(
        lead(),
        call("AskHuman", question="How big?"),
        call("TaskCreate", id="a", title="Too big", body="body-of-a.", acceptance=["It works"]),
        say("Here is the plan."),
        call("TaskUpdate", id="a", title="Just right"),
        say("Smaller now."),
        say("It needs a hint."),
        say("Done."),
    )
    model.on(
        coder_of("a"),
        ASK,
        call("GiveUp", reason="No paint."),
        write(".claude/note.txt") + submit(),
        write(".claude/note.txt", "better\n") + submit(),
    )
    before = modes(terminal)

    terminal.start("run", "a goal")
    terminal.answer("How big?", "as you like")
    terminal.sees("Start?")
    for shown in ("Too big", "It works", "CI       true", "$7.00", "Estimate roughly $"):
        assert shown in terminal.screen
    assert "body-of-a." not in terminal.screen
    for asked, typed in enumerate(["show a", "shwo a", "show b", "make it smaller"], 1):
        terminal.answer("Start?", typed, asked)
    terminal.sees("Just right")
    terminal.answer("Start?", "y", 5)
    terminal.answer("Which colour?", "blue\n\n\tand green")
    terminal.answer("Retry?", "the paint is in the shed")
    terminal.answer("Land it?", "word it better")
    terminal.answer("Land it?", "y", 2)
    terminal.ends_with(0)

    assert "body-of-a." in terminal.screen and "Did you mean `show`?" in terminal.screen
    to_the_lead = str(requests_of(model, lead())[-1].body["messages"])
    assert "make it smaller" in to_the_lead and "shwo" not in to_the_lead
    assert "as you like" in requests_of(model, lead())[1].last_message
    assert "is idle" not in requests_of(model, lead())[-1].last_message
    assert terminal.lines.count("  Here is the plan.") == 1
    assert "Here is the plan." not in terminal.lines
    assert told_to_a(model).count("word it better") == 1
    for said in ("blue\\n\\n\\tand green", "in the shed", "word it better"):
        assert said in told_to_a(model)
    assert project.git("show", "main:.claude/note.txt") == "better"
    assert modes(terminal) == before


@both_terminals
def test_a_plan_is_edited_and_text_typed_ahead_answers_nothing(project, model, terminal, task):
    typed = threading.Event()
    model.on(coder_of("a"), ASK.once(typed.is_set), write("a") + submit())

    terminal.type("export EDITOR='sed -i.old s/Wrong/Right/'\n")
    terminal.start("run")
    terminal.type("y\n")
    terminal.answer("Start?", "edit a")
    terminal.answer("Start?", "y", 2)
    terminal.sees("works on")
    terminal.type("touch leaked")
    terminal.sees("touch leaked")
    typed.set()
    terminal.answer("Which colour?", "blue")
    terminal.ends_with(0)

    assert "blue" in told_to_a(model) and "leaked" not in told_to_a(model)
    assert "Right title" in terminal.screen and "Right title" in model.requests[0].first_message


@slow
def test_a_line_keeps_its_place_and_its_recipient_while_the_run_goes_on(
    project, model, terminal, task
):
    typed = threading.Event()
    mail = call("SendMessage", to="user", message="First line.\nSecond line.")
    model.on(coder_of("a"), mail.once(typed.is_set), ASK, say("Noted."), write("a") + submit())
    model.on(lead(), say("Understood."))

    terminal.start("run", "--approve")
    terminal.sees("works on")
    terminal.type("I changed")
    terminal.sees("lead > I changed")
    typed.set()
    while "a asks" not in terminal.screen:
        terminal.type(".")
        terminal.until(iter([False, False, True]).__next__)
    assert terminal.lines[-1].startswith("lead > I changed")
    terminal.type(" my mind\n")
    terminal.sees("Understood.")
    terminal.answer("Which colour?", "@coder-1 thanks")
    terminal.sees("Noted.")
    terminal.type("\x1b[200~red\rblue\x1b[201~\r")
    terminal.ends_with(0)

    assert "Start?" not in terminal.screen and "  Second line." in terminal.lines
    assert " my mind" in requests_of(model, lead())[0].last_message
    assert "red\\nblue" in told_to_a(model)


@slow
def test_a_parked_task_is_left_then_retried_in_the_next_run_then_cancelled(
    project, model, terminal, task
):
    give_up, refusal = call("GiveUp", reason="No paint."), http_error(400, "invalid_request_error")
    model.on(coder_of("a"), give_up, refusal, refusal, refusal, give_up)
    model.on(lead(), say("Buy paint."), repeat=True)
    terminal.start("run", "--approve")
    terminal.sees("lead → you:\n  Buy paint.")
    terminal.answer("Retry?", "l")
    terminal.ends_with(1)
    assert make_team(project).board.get("a").status == "parked"

    terminal.start("run")
    terminal.answer("Start?", "y")
    # Three errors in a row stop all work, and a retry has to start it again.
    for asked, typed in enumerate("yyyyc", 2):
        terminal.answer("Retry?", typed, asked)
    terminal.sees("exit=0.")
    assert make_team(project).board.get("a").status == "cancelled"
    assert len(requests_of(model, coder_of("a"))) == 5


@slow
def test_a_spent_budget_is_raised_once_and_then_left(project, model, terminal, task):
    costly = [using(write("a"), output_tokens=count) for count in (1_000_000, 100_000_000)]
    model.on(coder_of("a"), *costly)
    terminal.start("run", "--approve")
    terminal.answer("higher budget in dollars", "$100")
    terminal.answer("higher budget in dollars", "n", 2)
    terminal.ends_with(1)
    assert "The limit is $100." in terminal.screen and len(model.requests) == 2


@slow
def test_decisions_and_edits_are_dealt_with_from_another_terminal(project, model, terminal, task):
    model.on(coder_of("a"), ASK, write("README.md") + write("new [1].txt") + submit())
    project.write({"README.md": "mine\n", "new [1].txt": "mine\n", "new 1.txt": "other\n"})
    terminal.start("run")
    terminal.sees("Start?")
    project.gitteam("approve")
    terminal.sees("Which colour?")
    terminal.type("touch leaked")
    project.gitteam("answer", "a", "green")
    terminal.sees("Needs you\n  a waits for your uncommitted edit")
    board = make_team(project).board
    for name in ("README.md", "new [1].txt"):
        terminal.until(lambda name=name: name in board.get("a").reason)
        (need,) = project.json("status")["needs"]
        project.git(*shlex.split(need["commands"][0])[1:])
    terminal.ends_with(0)
    terminal.type("\necho done$?\n")
    terminal.sees("done0")

    assert "elsewhere" in terminal.screen and "green" in told_to_a(model)
    assert not (project.root / "leaked").exists()
    assert project.git("show", "stash@{1}:README.md") == "mine"
    assert (project.root / "new 1.txt").exists()


@slow
def test_a_plan_that_is_refused_starts_nothing(project, model, terminal, task):
    model.on(lead(), call("TaskCreate", id="b", title="B", body="body-of-b."), say("Planned."))
    terminal.start("run", "a goal")
    terminal.answer("Start?", "n")
    terminal.ends_with(1)
    statuses = {task.id: task.status for task in make_team(project).board.tasks().values()}
    assert (statuses, len(model.requests)) == ({"a": "pending", "b": "cancelled"}, 2)


@slow
@pytest.mark.parametrize(("term", "key", "code"), [("xterm", "\x03", 130), ("dumb", "\x04", 1)])
def test_ctrl_c_and_ctrl_d_keep_the_plan_and_leave_nothing_for_the_shell(
    project, terminal, task, key, code
):
    before = modes(terminal)
    terminal.start("run")
    terminal.sees("plan >")
    terminal.type(f"{key}touch leaked\n")
    terminal.ends_with(code)
    terminal.type("echo done$?\n")
    terminal.sees("done0")
    assert not (project.root / "leaked").exists()
    assert modes(terminal) == before
    assert make_team(project).board.get("a").status == "pending"


@slow
def test_what_is_typed_during_a_preflight_that_fails_does_not_reach_the_shell(
    project, terminal, task
):
    terminal.start("run", "--yes", "--ci", "sleep 1; false")
    terminal.answer("Checking", "touch leaked")
    terminal.ends_with(2)
    terminal.type("echo done$?\n")
    terminal.sees("done0")
    assert not (project.root / "leaked").exists()


@slow
@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_a_background_job_works_on_and_asks_once_it_is_in_the_foreground(
    project, model, terminal, task
):
    model.on(coder_of("a"), ASK, write("a") + submit())
    terminal.start("run", "--approve", ending=" &")
    terminal.answer("Which colour?", "jobs")
    terminal.answer("Running", "fg")
    terminal.until(lambda: terminal.lines[-1].startswith("answer a >"))
    terminal.type("\x1a")
    terminal.answer("Stopped", "bg")
    terminal.type("sleep 1; jobs\n")
    terminal.answer("Running", 'fg; echo "exit=$?."', 2)
    terminal.until(lambda: terminal.lines[-1].startswith("answer a >"))
    terminal.type("blue\n")
    terminal.ends_with(0)
    assert "blue" in told_to_a(model)


@slow
def test_a_teammates_plan_host_question_and_mail_are_dealt_with_in_place(
    project, model, terminal, web_server
):
    add_task(make_team(project), "a", plan_first=True)
    fetch = f"no_proxy= NO_PROXY= {get(f'127.0.0.1:{web_server.server_port}')}"
    paste, replied = [f"línea {number} of the text" for number in range(150)], threading.Event()
    model.on(
        coder_of("a"),
        call("ProposePlan", plan="Write one file."),
        call("Bash", command=fetch),
        call("SendMessage", to="user", message="I use tabs."),
        write("a").once(replied.is_set),
        ASK,
        submit(),
    )
    terminal.start("run", "--approve")
    terminal.answer("Write one file.", "y")
    terminal.answer("Allow it?", "y")
    terminal.answer("coder-1 >", "Use spaces.")
    terminal.sees("user → coder-1")
    replied.set()
    terminal.answer("Which colour?", "\n".join(paste))
    terminal.until(lambda: terminal.lines[-2:-1] == ["exit=0."])

    for said in ("has now allowed", "Use spaces.", "\\n".join(paste)):
        assert said in told_to_a(model)
    assert landed_files(project) == {"a"}


@slow
def test_ctrl_c_ends_the_wait_for_a_rate_limit(project, model, terminal, task):
    model.on(coder_of("a"), http_error(429, "rate_limit_error", headers={"retry-after": "7200"}))
    terminal.start("run", "--approve")
    terminal.sees("resets at")
    terminal.type("\x03")
    terminal.ends_with(130)
    assert make_team(project).board.get("a").status == "in_progress"


@slow
def test_closing_the_terminal_at_a_question_ends_the_run(project, model, terminal, task):
    model.on(coder_of("a"), ASK)
    terminal.start("run", "--approve")
    terminal.sees("answer a >")
    terminal.shell.close(force=True)
    asyncio.run(until(lambda: not active_run(project.paths)))
    status = project.json("status")
    assert (status["state"], status["needs"][0]["text"]) == ("ended", "Which colour?")


def test_approve_is_not_taken_for_the_setting_of_that_name(project):
    assert 'approve = "all"' in project.gitteam("run", "--approve", "all", expect=2).stderr


@slow
def test_a_crash_restores_the_terminal(project, terminal, task, tmp_path):
    crashing = tmp_path / "crashing.py"
    crashing.write_text(
        "from gitteam.cli.main import main\n"
        "from gitteam.team.run.dispatch import Dispatcher\n"
        "Dispatcher.advance_tasks = None\n"
        "main()\n"
    )
    before = modes(terminal)
    terminal.type(f'{sys.executable} {crashing} run; echo "exit=$?."\n')
    terminal.answer("Start?", "y")
    terminal.sees("exit=1.")
    assert "gitteam crashed" in terminal.screen and modes(terminal) == before


@slow
def test_a_change_is_read_and_the_run_undone_without_leaving_the_terminal(
    project, model, terminal, task
):
    project.configure(ci="true", approve="all")
    model.on(coder_of("a"), write("a", "the new line\n") + submit())
    terminal.start("run", "--approve", "--stay")
    terminal.answer("Land it?", "diff")
    terminal.sees("+the new line")
    terminal.answer("Land it?", "y", 2)
    terminal.answer("landed on main", "/undo")
    terminal.answer("Type /undo yes", "/undo yes")
    terminal.answer("Land it?", "y", 3)
    terminal.answer("Approved the change of undo", "/undo yes")
    terminal.until(lambda: not landed_files(project))
    terminal.type("/stop\n")
    terminal.ends_with(0)
