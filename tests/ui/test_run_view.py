import dataclasses
import random

import pytest

from gitteam import events as ev
from gitteam.text import dollars
from gitteam.ui.formatting import describe, duration
from gitteam.ui.log import read_log
from gitteam.ui.run_view import RunView
from gitteam.ui.team_status import StatusReader
from tests.support.sample_events import (
    HOSTILE,
    called,
    ci_finished,
    reviewed,
    started,
    submitted,
    working,
    write_log,
)


def view_of(*events):
    view = RunView()
    for event in events:
        view.apply(event)
    return view


def tool(call_id, name, time):
    return ev.ToolStarted(member="coder-1", call_id=call_id, tool=name, detail="x", time=time)


def tool_done(call_id, time):
    return ev.ToolFinished(
        member="coder-1", call_id=call_id, tool="", ok=True, seconds=1, time=time
    )


def test_a_member_shows_the_tool_that_still_runs_and_since_when():
    view = view_of(started(), working("coder-1", "a"), tool("1", "Bash", 10), tool("2", "Read", 11))
    view.apply(tool_done("2", 12))
    member = view.members["coder-1"]
    assert (member.step, member.since) == ("Bash x", 10)
    view.apply(tool_done("1", 30))
    assert (member.step, member.since) == ("thinking", 30)


def test_an_idle_member_keeps_its_latest_conversation():
    view = view_of(working("coder-1", "a", conversation="a-0"), working("coder-1", state="idle"))
    assert view.members["coder-1"].conversation == "a-0"


def test_the_gate_lists_the_train_in_order_and_forgets_what_left():
    view = view_of(
        *(submitted(task_id) for task_id in "abcd"),
        ev.TrainChanged(task_ids=["c", "b"]),
        ci_finished("c", "green"),
        reviewed("c", "SHIP"),
        ev.ChangeHeld(task_id="a", cause="approval", text="touches .github"),
        ev.ChangeReturned(task_id="d", cause="ci", text=""),
        ci_finished("d", "cancelled"),
        reviewed("d", "SHIP"),
    )
    assert [(c.task_id, c.ci, c.review, c.held) for c in view.gate] == [
        ("c", "green", "SHIP", ""),
        ("b", "queued", "queued", ""),
        ("a", "queued", "queued", "touches .github"),
    ]


def test_the_end_of_an_old_candidate_does_not_hide_the_run_of_the_new_one():
    view = view_of(
        submitted("a"),
        ev.CIStarted(task_id="a", candidate="new", log=""),
        ci_finished("a", "cancelled", candidate="old"),
    )
    assert view.gate[0].ci == "running"


def test_spend_counts_the_whole_of_a_resumed_run_and_no_other(project):
    log = project.paths.events
    write_log(log, started(run="old"), called(5, run="old"), started(), called(1))
    write_log(log, started(goal='say "type": "RunStarted"'), called(0.5), called(None))
    write_log(log, called(7, run="other"), ev.BudgetChanged(budget_usd=30))
    observer = StatusReader(project.paths)
    status, events = observer.read()
    assert "old" not in {event.run for event in events}
    assert (
        status.view.spend_text
        == f"$1.50 of $30.00 + {called(None).unpriced_tokens:,} unpriced tokens"
    )
    assert observer.read()[1] == []


@pytest.mark.parametrize(
    "content", [None, b"", b"torn", b'{"version": 1, "type": "RunStarted", "r']
)
def test_a_missing_or_torn_log_has_no_events(tmp_path, content):
    log = tmp_path / "events.jsonl"
    if content is not None:
        log.write_bytes(content)
    assert list(read_log(log, last=True)) == []


def hostile_event(kind, choose):
    samples = {str: HOSTILE, int: 1, float: 1.5, bool: True, list[str]: ["a", HOSTILE]}
    samples |= {dict[str, str]: {}, float | None: None}
    values = {
        field.name: samples.get(field.type, [] if field.name == "findings" else HOSTILE)
        for field in dataclasses.fields(kind)
    }
    return kind(
        **{**values, "task_id": choose([None, "a", HOSTILE]), "member": choose([None, "m"])}
    )


def test_every_kind_of_event_is_described_with_no_terminal_control():
    for kind in ev.Event.__subclasses__():
        text, _ = describe(hostile_event(kind, lambda choices: choices[-1]))
        assert kind.__name__ not in text
        assert text.isprintable()


def test_events_apply_in_any_order_and_the_end_of_a_run_stops_everything():
    rng = random.Random(1)
    kinds = rng.choices(ev.Event.__subclasses__(), k=3000)
    view = view_of(*(hostile_event(kind, rng.choice) for kind in kinds), working("m"))
    view.apply(ev.RunFinished(exit_code=0, cost_usd=0))
    assert view.gate == []
    assert {member.step for member in view.members.values()} == {"stopped"}


def test_times_and_money_read_well():
    assert [duration(s) for s in (-1, 59.9, 61, 3725)] == ["0s", "59s", "1m01s", "1h02m"]
    assert [dollars(usd) for usd in (0, 0.0012, 1234.5)] == ["$0.00", "$0.0012", "$1,234.50"]
