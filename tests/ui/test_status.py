import time

from gitteam import events as ev
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.mailbox.mailbox import Mailbox
from gitteam.ui.status import status_json, status_text
from gitteam.ui.team_status import StatusReader
from tests.support.sample_events import HOSTILE, started, working, write_log
from tests.support.team_state import ask, busy_team, run_is_live


def read_status(project):
    return StatusReader(project.paths).read()[0]


def flat_text(project):
    return " ".join(status_text(read_status(project), time.time()).split())


def test_a_new_repository_says_how_to_start_and_stays_untouched(project):
    assert "gitteam run" in project.gitteam("status").stdout
    assert project.json("status")["state"] == "none"
    assert project.git("branch", "--list", "gitteam/*") == ""


def test_status_says_who_does_what_and_what_waits_for_whom(project):
    busy_team(project.paths)
    Mailbox(project.paths).send("user", "coder-1", "hurry")
    with run_is_live(project.paths):
        text = flat_text(project)
        found = project.json("status")
    for part in (
        "$1.25 of $20.00",
        "coder-1 csv Bash pytest",
        "1 unread message",
        "since CI running, review queued",
        "zip is parked: It used all 5 rounds. gitteam task retry zip",
        "blocked docs Document both after csv, zip (parked)",
    ):
        assert part in text
    assert (found["state"], found["run"]["spent_usd"]) == ("running", 1.25)
    assert found["tasks"][3]["waits_for"] == ["csv", "zip"]


def test_a_run_that_died_is_not_shown_as_working(project):
    busy_team(project.paths)
    found = status_json(read_status(project))
    assert (found["state"], found["gate"]) == ("crashed", [])
    assert {member["state"] for member in found["members"]} == {"stopped"}
    assert "`gitteam run` carries on" in flat_text(project)


def test_a_run_that_ended_gives_its_reason(project):
    busy_team(project.paths)
    write_log(project.paths.events, ev.RunFinished(exit_code=1, cost_usd=20, reason="No money."))
    assert read_status(project).state == "ended"
    assert "No money." in flat_text(project)


def test_a_question_comes_with_the_command_that_answers_it(project):
    ask(busy_team(project.paths), "csv", "question", "Commas or tabs?")
    assert "csv asks: Commas or tabs? gitteam answer csv TEXT" in flat_text(project)


def test_a_board_on_which_nothing_can_move_is_explained(project):
    board = Board(project.paths)
    board.add(Task(id="a", title="A"), Task(id="b", title="B", after=("a",)))
    board.apply("a", "cancel", by="user")
    assert "Nothing can move" in flat_text(project)
    assert "after a (cancelled)" in flat_text(project)


def test_a_plan_is_not_offered_while_the_lead_still_writes_it(project):
    Board(project.paths).add(Task(id="a", title="A", approved=False), by="lead")
    write_log(project.paths.events, started(), working("lead"))
    with run_is_live(project.paths):
        assert read_status(project).action_items == {}
    assert [item.kind for item in read_status(project).action_items.values()] == ["proposal"]


def test_titles_cannot_drive_the_terminal(project):
    Board(project.paths).add(Task(id="a", title=HOSTILE))
    output = project.gitteam("status").stdout
    assert "[red]x[/bold]" in output
    assert "\x1b" not in output


def test_a_long_board_stays_short(project):
    Board(project.paths).add(*(Task(id=f"t{n}", title="T") for n in range(100)))
    assert "88 more" in flat_text(project)
