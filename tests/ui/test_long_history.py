"""`status` and the app's start parse only a little of a long event log."""

import pytest

from gitteam import events as ev
from gitteam.board.task import Task
from gitteam.ui.app.earlier_events import EarlierEvents
from gitteam.ui.app.paragraphs import RECENT
from gitteam.ui.run_view import RunView
from gitteam.ui.view_cache import load_view
from tests.support.sample_events import called, reviewed, started, write_log
from tests.support.team_state import busy_team


@pytest.fixture
def parsed(monkeypatch):
    """List the events that have been parsed."""
    records, parse = [], ev.parse_event
    monkeypatch.setattr(ev, "parse_event", lambda record: records.append(record) or parse(record))
    return records


@pytest.fixture
def long_log(project):
    busy_team(project.paths)
    write_log(project.paths.events, *[called(0.01)] * 500)
    return project.paths.events


def view_of_whole(log):
    view = RunView()
    for event in ev.read_events(log)[0]:
        view.apply(event)
    return view


def test_earlier_runs_are_not_parsed_but_the_start_of_a_resumed_one_is(project, parsed):
    log = project.paths.events
    write_log(log, *(started(run=f"old{number}") for number in range(50)))
    write_log(log, called(1), started(), called(2), started(run="debate"), started(), called(4))
    assert load_view(log)[0].spent_usd == 7
    assert len(parsed) == 6


def test_a_long_run_is_parsed_once(long_log, parsed):
    load_view(long_log)
    write_log(long_log, called(1))
    parsed.clear()
    view, offset = load_view(long_log)
    assert len(parsed) < 10
    assert (view, offset) == (view_of_whole(long_log), long_log.stat().st_size)


@pytest.mark.parametrize("change", ["new run", "replaced log", "edited cache", "cut cache"])
def test_a_cache_that_does_not_fit_is_not_used(long_log, change):
    load_view(long_log)
    cache = long_log.with_name("status-cache.json")
    if change == "new run":
        write_log(long_log, started(run="r2"), called(3, run="r2"))
    elif change == "replaced log":
        long_log.write_text(long_log.read_text().replace("0.01", "0.02"))
    elif change == "edited cache":
        cache.write_text(cache.read_text().replace('"cost_usd": ', '"cost_usd": 1'))
    else:
        cache.write_text(cache.read_text()[:100])
    assert load_view(long_log)[0].spent_usd == view_of_whole(long_log).spent_usd


def test_the_app_reads_recent_events_at_first_and_a_tasks_old_ones_on_demand(project, parsed):
    log = project.paths.events
    write_log(log, reviewed("old", "SHIP"), *[ev.Notice(text="x" * 400)] * 2000)
    earlier = EarlierEvents(log, log.stat().st_size)
    history = earlier.recent_history()
    assert RECENT <= len(history.chat) <= len(parsed) < 1000

    history.add([reviewed("old", "REWORK")])
    for _ in range(2):
        earlier.add_task(history, "old")
    reviews = history.events_of(Task(id="old", title="Old"), ev.ReviewFinished)
    assert [review.verdict for review in reviews] == ["SHIP", "REWORK"]
