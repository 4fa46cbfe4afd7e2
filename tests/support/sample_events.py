"""Events with their dull fields filled in, for tests of the views."""

from gitteam import events as ev

# Markup of rich and of HTML, a terminal title, a screen wipe and a clipboard write.
HOSTILE = "[red]x[/bold] <img src=x onerror=alert(1)> \x1b]0;title\x07\x1b[2J\x1b]52;c;eA==\x07"


def started(**fields):
    usual = {"goal": "Add export", "target": "main", "budget_usd": 20, "teammates": 2}
    return ev.RunStarted(**{"run": "r1", "settings": {}, **usual, **fields})


def working(member, task_id=None, **fields):
    usual = {"state": "working", "role": member.partition("-")[0]}
    return ev.MemberChanged(member=member, task_id=task_id, **{**usual, **fields})


def called(cost_usd, **fields):
    usual = {
        "run": "r1",
        "role": "coder",
        "model": "claude-sonnet-5-6",
        "seconds": 1,
        "input_tokens": 100,
        "output_tokens": 50,
        "cache_read_tokens": 800,
        "cache_write_tokens": 100,
    }
    return ev.ModelCalled(cost_usd=cost_usd, **{**usual, **fields})


def submitted(task_id, **fields):
    usual = {"commit": "a" * 40, "summary": "Add it", "round": 1}
    return ev.Submitted(task_id=task_id, **{**usual, **fields})


def reviewed(task_id, verdict, **fields):
    usual = {"commit": "a" * 40, "summary": "Read it all", "findings": []}
    return ev.ReviewFinished(task_id=task_id, verdict=verdict, **{**usual, **fields})


def ci_finished(task_id, outcome, **fields):
    usual = {"candidate": "c" * 40, "seconds": 3, "log": "ci.log"}
    return ev.CIFinished(task_id=task_id, outcome=outcome, **{**usual, **fields})


def write_log(path, *events):
    log = ev.EventLog(path, run="r1")
    for event in events:
        log.emit(event)
