"""Tests the app on a prepared board and event log, with no run."""

import pytest

from gitteam import events as ev
from gitteam.agent.transcript import Step, Transcript
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.mailbox.mailbox import Mailbox
from gitteam.storage import write_atomically
from gitteam.ui.app.interpreter import TypedCommands
from gitteam.ui.app.paragraphs import transcript
from gitteam.ui.app.prompt import COMMANDS, parse_command
from gitteam.ui.report.page import render_report
from tests.support.app_driver import open_app
from tests.support.sample_events import HOSTILE, ci_finished, reviewed, submitted, write_log
from tests.support.team import until
from tests.support.team_state import ask, busy_team, run_is_live


@pytest.fixture
def board(project):
    with run_is_live(project.paths):
        yield busy_team(project.paths)


def transcript_of_csv(project, text):
    stored = Transcript.load(project.paths.transcripts, "csv-0")
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": text}}
    stored.add_reply([{"type": "text", "text": text}, call], "tool_use")


def work_on_since(project, text):
    """Give the task `since` a submission, a finding and a CI log that each hold `text`."""
    project.git("switch", "-qc", project.paths.task_branch("since"))
    commit = project.commit({"since.py": f"code {text}\n"})
    project.git("switch", "-q", "main")
    write_atomically(project.paths.ci_logs / "ci.log", f"log {text}".encode())
    finding = {"severity": "major", "file": "since.py", "line": 1, "quote": "code", "fix": "Mend"}
    write_log(
        project.paths.events,
        submitted("since", commit=commit),
        reviewed("since", "FIX FIRST", findings=[{**finding, "problem": f"wrong {text}"}]),
        ci_finished("since", "red"),
    )


@pytest.mark.parametrize("no_colour", [False, True])
async def test_the_whole_team_fits_80_by_24(project, board, monkeypatch, no_colour):
    if no_colour:
        monkeypatch.setenv("NO_COLOR", "1")
    Mailbox(project.paths).send("user", "coder-1", "hurry")
    async with open_app(project) as driver:
        await driver.sees("▸Overview", "$1.25 of $20.00", "1 for you", "! zip is parked")
        await driver.sees("coder-1 Bash pytest", "✉ 1", "coder-2 idle", "CI …  review ·")
        await driver.sees("IN PROGRESS", "BLOCKED", "after csv, zip (parked)", "you → coder-1")
        segments = [part for strip in driver.strips for part in strip]
        colours = {part.style.color for part in segments if part.text.strip() and part.style}
        assert any(colour and not colour.is_default for colour in colours) != no_colour


async def test_selecting_a_member_shows_its_transcript_as_it_grows(project, board):
    async with open_app(project) as driver:
        await driver.press("down", "down", "down")
        await driver.sees("coder-1 on csv", "It has said nothing yet", "coder-1 >")
        for n in range(15):
            transcript_of_csv(project, f"step-{n}")
        await driver.sees("● step-14", "» Bash step-14")
        await driver.type("/")
        transcript_of_csv(project, "step-15")
        await driver.sees("/pause", "» Bash step-15")
        await driver.press(*["pageup"] * 4)
        await driver.sees("● step-0")
        transcript_of_csv(project, "the-latest")
        await driver.pilot.pause(1)
        assert "● step-0" in driver.screen
        await driver.press(*["pagedown"] * 5)
        transcript_of_csv(project, "followed-again")
        await driver.sees("» Bash followed-again")


async def test_a_task_shows_its_diff_findings_and_ci_log_and_all_text_stays_text(project, board):
    work_on_since(project, HOSTILE)
    transcript_of_csv(project, HOSTILE)
    board.apply("since", "edit", by="user", title=HOSTILE, body=f"body {HOSTILE}")
    Mailbox(project.paths).send("coder-1", "user", f"mail {HOSTILE}")
    async with open_app(project) as driver:

        async def shows(label):
            await driver.sees(f"{label} [red]x[/bold]")
            assert driver.screen.replace("\n", "").isprintable()

        await shows("mail")
        await driver.select("coder-1")
        await shows("●")
        await driver.select("since")
        await shows("body")
        for label in "+code", "wrong", "log":
            await driver.press("tab")
            await shows(label)


async def test_the_app_rings_for_mail(project, board, monkeypatch):
    async with open_app(project) as driver:
        await driver.sees("1 for you")
        rings = []
        monkeypatch.setattr(driver.pilot.app, "bell", lambda: rings.append(1))
        Mailbox(project.paths).send("coder-1", "user", "look here")
        await until(lambda: rings, seconds=10)


async def test_clicking_a_tab_opens_it(project, board):
    async with open_app(project) as driver:
        await driver.pilot.click("TabBar", offset=(len(" Chat  Activity  M"), 0))
        await driver.sees("No mail yet.")


async def test_the_diff_of_a_task_at_work_is_its_work_so_far(project, board):
    work_on_since(project, "old")
    board.apply("since", "send_back", by="test")
    async with open_app(project) as driver:
        for task, expected in ("csv", "It changes no file"), ("since", "+code old"):
            await driver.select(task)
            await driver.press("tab")
            await driver.sees(expected)
            await driver.press("escape")
            await driver.sees("Overview")


async def test_a_finding_on_a_whole_file_shows_no_line_and_no_empty_fix(project, board):
    finding = {"severity": "major", "file": "a.py", "line": 0, "quote": "", "fix": ""}
    write_log(
        project.paths.events,
        reviewed("since", "FIX FIRST", findings=[{**finding, "problem": "Untested"}]),
    )
    async with open_app(project) as driver:
        await driver.select("since")
        await driver.press("tab", "tab")
        await driver.sees("major: a.py ", "Untested")
        assert "Fix:" not in driver.screen
    page = render_report(project.paths)
    assert "<code>a.py</code>" in page and "Fix:" not in page


async def test_a_line_goes_to_the_lead_and_an_at_sign_picks_a_teammate(project, board):
    async with open_app(project) as driver:
        await driver.enter("first line\r\tsecond line\r\n\r\n  third")
        await driver.sees("you → lead")
        await driver.type("@coder-2")
        await driver.press("tab")
        await driver.enter("don't stop")
        await driver.sees("you → coder-2")
    mailbox = Mailbox(project.paths)
    assert [m.text for m in mailbox.unread("lead")] == ["first line\n\tsecond line\n\n  third"]
    assert [m.text for m in mailbox.unread("coder-2")] == ["don't stop"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [("@codr-1 hello", "Did you mean `coder-1`?"), ("/budget lots", "`lots` is no amount")],
)
async def test_a_refused_line_says_why_and_is_kept(project, board, line, complaint):
    async with open_app(project) as driver:
        await driver.enter(line)
        await driver.sees(complaint)
        assert driver.line.value == line


async def test_a_question_that_arrives_while_typing_does_not_take_the_line(project, board):
    async with open_app(project) as driver:
        await driver.select("csv")
        await driver.type("for the lead")
        ask(board, "csv", "question", "Commas?")
        await driver.sees("csv asks")
        await driver.press("enter")
        await driver.sees("you → lead")
    assert board.get("csv").awaits_decision


async def test_a_reply_to_what_has_changed_meanwhile_is_not_sent(project, board):
    ask(board, "csv", "plan", "Add one function")
    async with open_app(project) as driver:
        await driver.select("csv")
        await driver.type("y")
        ask(board, "csv", "plan", "Drop the database")
        await driver.sees("Drop the database")
        await driver.press("enter")
        await driver.sees("has changed")
    assert board.get("csv").awaits_decision


async def test_the_board_is_worked_with_commands(project, board):
    async with open_app(project) as driver:
        for line, answer in {
            "/retry zip": "zip is pending again",
            "/assign zip coder-2": "for coder-2",
            "/cancel docs": "CANCELLED",
            "/add Sort the rows": "Added",
        }.items():
            await driver.enter(line)
            await driver.sees(answer)
    assert list(board.tasks().values())[-1].title == "Sort the rows"


async def test_leaving_asks_about_a_live_run_and_says_that_it_goes_on(project, board):
    async with open_app(project) as driver:
        await driver.press("ctrl+c")
        await driver.sees("The run is still active")
        await driver.press("escape", "ctrl+q", "l")
    assert "The run goes on" in driver.app.return_value
    assert Mailbox(project.paths).unread("run") == []


async def test_a_crashed_run_is_shown_with_the_command_that_resumes_it(project):
    busy_team(project.paths)
    async with open_app(project, (160, 40)) as driver:
        await driver.sees("crashed", "/run carries on", "coder-1 stopped", "goal >")


async def test_the_end_of_a_long_board_can_be_reached(project):
    Board(project.paths).add(*(Task(id=f"t{n}", title="Work") for n in range(300)))
    write_log(project.paths.events, ev.Notice(text="hello"))
    async with open_app(project) as driver:
        await driver.press("up")
        await driver.sees("▸t299 Work")


def test_a_transcript_shows_edits_and_copes_with_any_tool_name():
    edit = 'Edit {"file_path": "a.py", "old_string": "old", "new_string": "new"}'
    steps = [Step("call", edit), Step("call", "Run `echo {a}` {}")]
    texts = [paragraph.text for paragraph in transcript(steps)]
    assert texts == ["Edit a.py", "- old", "+ new", "Run `echo {a}` {}"]


def test_every_command_of_the_app_is_a_user_command_or_the_apps_own():
    assert {name for name in COMMANDS if not hasattr(TypedCommands, name)} == {
        "run",
        "show",
        "edit",
        "help",
        "quit",
    }


def test_the_last_argument_takes_the_rest_of_the_line():
    assert parse_command("/answer csv it's  fine") == ("answer", ["csv", "it's  fine"])
    for line, fix in {
        "/answer csv": "TASK TEXT",
        "/pause now": "/pause",
        "/paus": "`pause`",
    }.items():
        with pytest.raises(GitteamError, match=fix):
            parse_command(line)
