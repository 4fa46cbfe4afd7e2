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
from tests.support.team import coder_of, landed_files, requests_of, submit, until, write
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
    project.gitteam("task", "add", "Wrong title", "--id", "a", "--body", "body-of-a.")


def told_to_a(model):
    return str(requests_of(model, coder_of("a"))[-1].body["messages"])


def modes(terminal):
    return termios.tcgetattr(terminal.shell.child_fd)


@both_terminals
def test_a_whole_run_is_decided_in_place(project, model, terminal):
    model.on(
        lead(),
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
    for said in ("blue\\n\\n\\tand green", "in the shed", "word it better"):
        assert said in told_to_a(model)
    assert project.git("show", "main:.claude/note.txt") == "better"
    assert modes(terminal) == before


@both_terminals
def test_what_was_typed_before_a_question_is_not_its_answer(project, model, terminal, task):
    typed = threading.Event()
    model.on(coder_of("a"), ASK.once(typed.is_set), write("a") + submit())

    terminal.start("run")
    terminal.type("y\n")
    terminal.answer("Start?", "show")
    terminal.answer("Start?", "y", 2)
    terminal.sees("works on")
    terminal.type("touch leaked")
    terminal.sees("touch leaked")
    typed.set()
    terminal.answer("Which colour?", "blue")
    terminal.ends_with(0)

    assert "blue" in told_to_a(model) and "leaked" not in told_to_a(model)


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
def test_a_decision_made_elsewhere_withdraws_the_prompt(project, model, terminal, task):
    model.on(coder_of("a"), ASK, write("a") + submit())
    terminal.start("run")
    terminal.sees("Start?")
    project.gitteam("approve")
    terminal.sees("Which colour?")
    terminal.type("touch leaked")
    project.gitteam("answer", "a", "green")
    terminal.ends_with(0)
    terminal.type("\necho done$?\n")
    terminal.sees("done0")

    assert "elsewhere" in terminal.screen and "green" in told_to_a(model)
    assert not (project.root / "leaked").exists()


@slow
@pytest.mark.parametrize(("reply", "code", "status"), [("l", 1, "parked"), ("c", 0, "cancelled")])
def test_the_run_offers_a_parked_task_before_it_ends(
    project, model, terminal, task, reply, code, status
):
    model.on(coder_of("a"), call("GiveUp", reason="No paint."))
    model.on(lead(), say("Buy paint."))
    terminal.start("run", "--approve")
    terminal.sees("lead → you:\n  Buy paint.")
    terminal.answer("Retry?", reply)
    terminal.ends_with(code)
    assert project.json("task", "show", "a")["status"] == status


@slow
def test_a_task_that_an_earlier_run_parked_can_be_retried(project, model, terminal, task):
    model.on(coder_of("a"), call("GiveUp", reason="No paint."), write("a") + submit())
    model.on(lead(), say("Buy paint."))
    project.gitteam("run", "--yes", expect=1)
    terminal.start("run")
    terminal.answer("Start?", "y")
    terminal.answer("Retry?", "y")
    terminal.ends_with(0)
    assert landed_files(project) == {"a"}


@slow
@pytest.mark.parametrize(("reply", "code"), [("$100", 0), ("n", 1)])
def test_a_spent_budget_can_be_raised(project, model, terminal, task, reply, code):
    model.on(coder_of("a"), using(write("a"), output_tokens=1_000_000), submit())
    terminal.start("run", "--approve")
    terminal.answer("higher budget in dollars", reply)
    terminal.ends_with(code)
    assert landed_files(project) == (set() if code else {"a"})


@slow
def test_a_change_that_waits_for_an_edit_shows_the_command_that_clears_it(
    project, model, terminal, task
):
    model.on(coder_of("a"), write("README.md") + write("new [1].txt") + submit())
    project.write({"README.md": "mine\n", "new [1].txt": "mine\n", "new 1.txt": "other\n"})
    terminal.start("run", "--approve")
    terminal.sees("Needs you\n  a waits for your uncommitted edit")
    for name in ("README.md", "new [1].txt"):
        terminal.until(lambda name=name: name in str(project.json("status")["needs"]))
        (need,) = project.json("status")["needs"]
        project.git(*shlex.split(need["commands"][0])[1:])
    terminal.ends_with(0)
    assert project.git("show", "stash@{1}:README.md") == "mine"
    assert (project.root / "new 1.txt").exists()


@slow
def test_a_plan_that_is_refused_starts_nothing(project, model, terminal, task):
    model.on(lead(), call("TaskCreate", id="b", title="B", body="body-of-b."), say("Planned."))
    terminal.start("run", "a goal")
    terminal.answer("Start?", "n")
    terminal.ends_with(1)
    statuses = {task["id"]: task["status"] for task in project.json("task", "list")}
    assert (statuses, len(model.requests)) == ({"a": "pending", "b": "cancelled"}, 2)


@slow
def test_the_plan_can_be_edited_before_it_is_approved(project, model, terminal, task):
    model.on(coder_of("a"), write("a") + submit())
    terminal.type("export EDITOR='sed -i.old s/Wrong/Right/'\n")
    terminal.start("run")
    terminal.answer("Start?", "edit a")
    terminal.answer("Start?", "y", 2)
    terminal.ends_with(0)
    assert "Right title" in terminal.screen and "Right title" in model.requests[0].first_message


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
    assert project.json("task", "show", "a")["status"] == "pending"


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
def test_a_teammates_plan_is_approved_in_place(project, model, terminal):
    project.gitteam("task", "add", "A", "--id", "a", "--body", "body-of-a.", "--plan-first")
    model.on(coder_of("a"), call("ProposePlan", plan="Write one file."), write("a") + submit())
    terminal.start("run", "--approve")
    terminal.answer("Write one file.", "y")
    terminal.ends_with(0)
    assert landed_files(project) == {"a"}


@slow
def test_a_retry_starts_work_again_after_errors_have_stopped_all_work(
    project, model, terminal, task
):
    refusal = http_error(400, "invalid_request_error")
    model.on(coder_of("a"), refusal, refusal, refusal, write("a") + submit())
    terminal.start("run", "--approve")
    for times in (1, 2, 3):
        terminal.answer("Retry?", "y", times)
    terminal.ends_with(0)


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
def test_a_host_is_allowed_in_place(project, model, terminal, task, web_server):
    fetch = call(
        "Bash", command=f"no_proxy= NO_PROXY= {get(f'127.0.0.1:{web_server.server_port}')}"
    )
    model.on(coder_of("a"), fetch, write("a") + submit())
    terminal.start("run", "--approve")
    terminal.answer("Allow it?", "y")
    terminal.ends_with(0)
    assert "has now allowed" in told_to_a(model)


@slow
def test_a_long_paste_is_one_answer(project, model, terminal, task):
    lines = [f"línea {number} of the text" for number in range(150)]
    model.on(coder_of("a"), ASK, write("a") + submit())
    terminal.start("run", "--approve")
    terminal.answer("Which colour?", "\n".join(lines))
    terminal.until(lambda: terminal.lines[-2:-1] == ["exit=0."])
    assert "\\n".join(lines) in told_to_a(model)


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
def test_the_line_after_a_teammates_mail_is_the_reply(project, model, terminal, task):
    replied = threading.Event()
    mail = call("SendMessage", to="user", message="I use tabs.")
    model.on(coder_of("a"), mail, write("a").once(replied.is_set), submit())
    terminal.start("run", "--approve")
    terminal.answer("coder-1 >", "Use spaces.")
    terminal.sees("user → coder-1")
    replied.set()
    terminal.ends_with(0)
    assert "Use spaces." in told_to_a(model)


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


@slow
def test_the_leads_question_is_answered_in_place(project, model, terminal):
    model.on(lead(), ASK, say("Nothing to do."), repeat=True)
    terminal.start("run", "a goal")
    terminal.answer("Which colour?", "blue")
    terminal.ends_with(0)
    assert "blue" in requests_of(model, lead())[1].last_message
