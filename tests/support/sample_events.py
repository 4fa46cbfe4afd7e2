"""Makes events with default values, for tests of the views."""

from gitteam import events as ev

# This holds rich and HTML markup, and codes that set the title, screen and clipboard.
HOSTILE = "[red]x[/bold] <img src=x onerror=alert(1)> \x1b]0;title\x07\x1b[2J\x1b]52;c;eA==\x07"


def started(**fields):
    defaults = {"goal": "Add export", "target": "main", "budget_usd": 20, "teammates": 2}
    return ev.RunStarted(**{"run": "r1", "settings": {}, **defaults, **fields})


def working(member, task_id=None, **fields):
    defaults = {"state": "working", "role": member.partition("-")[0]}
    return ev.MemberChanged(member=member, task_id=task_id, **{**defaults, **fields})


def called(cost_usd, **fields):
    defaults = {
        "run": "r1",
        "role": "coder",
        "model": "claude-sonnet-5-6",
        "seconds": 1,
        "input_tokens": 100,
        "output_tokens": 50,
        "cache_read_tokens": 800,
        "cache_write_tokens": 100,
    }
    return ev.ModelCalled(cost_usd=cost_usd, **{**defaults, **fields})


def submitted(task_id, **fields):
    defaults = {"commit": "a" * 40, "summary": "Add it", "round": 1}
    return ev.Submitted(task_id=task_id, **{**defaults, **fields})


def reviewed(task_id, verdict, **fields):
    defaults = {"commit": "a" * 40, "summary": "Read it all", "findings": []}
    return ev.ReviewFinished(task_id=task_id, verdict=verdict, **{**defaults, **fields})


def ci_finished(task_id, outcome, **fields):
    defaults = {"candidate": "c" * 40, "seconds": 3, "log": "ci.log"}
    return ev.CIFinished(task_id=task_id, outcome=outcome, **{**defaults, **fields})


def write_log(path, *events):
    log = ev.EventLog(path, run="r1")
    for event in events:
        log.emit(event)
