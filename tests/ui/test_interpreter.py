"""Tests what typed text means at each prompt."""

from types import SimpleNamespace

import pytest

from gitteam.errors import GitteamError
from gitteam.mailbox.mailbox import Mailbox
from gitteam.ui.app.interpreter import TypedCommands, as_command, entries_in
from gitteam.ui.app.prompt import InputTarget, target_of
from gitteam.ui.team_status import ActionItem
from tests.support.team_state import busy_team


def meaning(kind, line):
    target = target_of(ActionItem(kind, None if kind == "proposal" else "csv", ""))
    return as_command(line, target, SimpleNamespace(tasks={"csv": None, "docs": None}))


@pytest.mark.parametrize(
    ("kind", "line", "command"),
    [
        *[("proposal", line, ("show", ["csv"])) for line in ("show csv", "Show  csv", "s csv")],
        ("proposal", "csv", ("show", ["csv"])),
        ("proposal", "show", ("show", [])),
        ("proposal", "show nothing", ("show", ["nothing"])),
        ("proposal", "?", ("help", [])),
        ("change", "gitteam reject csv -m 'too long'", ("reject", ["csv", "too long"])),
        ("parked", "gitteam task retry csv", ("retry", ["csv"])),
        ("question", "show csv", ("show", ["csv"])),
        ("question", "/answer\ncsv one\ntwo", ("answer", ["csv", "one\ntwo"])),
    ],
)
def test_a_command_is_recognised_with_or_without_its_slash(kind, line, command):
    assert meaning(kind, line) == command


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        *[("proposal", line) for line in ("y", "Yes!", "no", "smaller", "add tests", "drop docs")],
        ("proposal", "show csv errors in red"),
        *[("question", line) for line in ("stop", "x", "docs", "/usr/bin/python", "show totals")],
        *[("parked", line) for line in ("retry", "c", "l", "try again")],
        ("budget", "40"),
    ],
)
def test_a_reply_is_not_taken_for_a_command(kind, line):
    assert meaning(kind, line) is None


@pytest.mark.parametrize(
    "line", ["shwo csv", "edti csv", "yy", "yse", "t", "/shwo", "show csv docs"]
)
def test_a_slip_of_the_hand_decides_nothing(line):
    with pytest.raises(GitteamError):
        meaning("proposal", line)


def test_lines_that_arrive_together_are_one_entry_unless_the_first_only_looks():
    assert entries_in("show totals\n\n  too\n", ["csv"]) == ["show totals\n\n  too"]
    assert entries_in("show csv\ny\n", ["csv"]) == ["show csv", "y"]
    assert entries_in(" \n", ["csv"]) == []


def test_mail_goes_to_everyone_or_to_whoever_has_a_task(project):
    busy_team(project.paths)
    commands, target = TypedCommands(project.paths), InputTarget("lead", "", member="lead")
    commands.send_text("@all hello", target, None)
    commands.send_text("@csv one\ntwo", target, None)
    mailbox = Mailbox(project.paths)
    assert [message.text for message in mailbox.unread("lead")] == ["hello"]
    received = [(message.task_id, message.text) for message in mailbox.unread("coder-1")]
    assert received == [(None, "hello"), ("csv", "one\ntwo")]
