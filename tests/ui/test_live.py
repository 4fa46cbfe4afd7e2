import io
import sys
import time

import pytest

from gitteam import events as ev
from gitteam.ui.live import live_view
from tests.support.sample_events import HOSTILE, called, started, submitted, working, write_log


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def wait_for(self, text):
        deadline = time.monotonic() + 30
        while text not in self.getvalue():
            assert time.monotonic() < deadline, self.getvalue()
            time.sleep(0.05)


@pytest.fixture
def use_terminal(monkeypatch):
    # pytest puts its own stderr back between a fixture and its test.
    def use():
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setenv("COLUMNS", "160")
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return use


def test_without_a_terminal_important_events_are_plain_lines(capsys):
    log = ev.EventLog()
    with live_view(log):
        log.emit(working("coder-1", "a"))
        log.emit(submitted("a", summary=HOSTILE))
        log.emit(ev.ChangeLanded(task_id="a", commit="1234567890", target="main"))
    out, err = capsys.readouterr()
    first, second = err.splitlines()
    assert (out, second[9:]) == ("", "[a] landed on main as 12345678")
    assert "[red]x[/bold]" in first
    assert first.isprintable()


def test_a_terminal_shows_members_the_gate_and_what_a_resumed_run_spent(use_terminal, tmp_path):
    terminal = use_terminal()
    write_log(tmp_path / "events", started(), called(1))
    log = ev.EventLog(tmp_path / "events", run="r1")
    with live_view(log):
        for event in started(), working("coder-1", "a"), called(0.25), submitted("b"):
            log.emit(event)
        log.emit(ev.ToolStarted(member="coder-1", call_id="1", tool="Bash", detail=HOSTILE))
        for text in "Bash [red]x[/bold]", "$1.25 of $20.00", "queued":
            terminal.wait_for(text)
    assert "\x1b]" not in terminal.getvalue()
    assert "\x1b[2J" not in terminal.getvalue()


def test_a_member_has_its_roles_colour_if_that_is_one(use_terminal):
    terminal = use_terminal()
    log = ev.EventLog()
    with live_view(log):
        log.emit(started(colors={"coder": "Green", "lead": "link https://example.invalid"}))
        log.emit(working("coder-1"))
        terminal.wait_for("32mcoder-1")
    assert "example.invalid" not in terminal.getvalue()


def test_nothing_is_drawn_while_the_plan_waits_for_its_answer(use_terminal):
    terminal = use_terminal()
    log = ev.EventLog()
    with live_view(log):
        log.emit(started())
        log.emit(ev.PlanProposed(task_ids=["a"], summary=""))
        before = terminal.getvalue()
        log.emit(ev.Notice(text="meanwhile"))
        time.sleep(0.7)
        assert terminal.getvalue() == before
        log.emit(ev.PlanDecided(approved=True))
        log.emit(working("coder-1", "a"))
        terminal.wait_for("meanwhile")
        terminal.wait_for("thinking")


def test_a_closed_pipe_does_not_stop_the_run(monkeypatch, tmp_path):
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    monkeypatch.setattr(sys, "stderr", Closed())
    log = ev.EventLog(tmp_path / "events")
    with live_view(log):
        log.emit(ev.Notice(text="one"))
        log.emit(ev.Notice(text="two"))
    assert len(ev.read_events(log.path)[0]) == 2
