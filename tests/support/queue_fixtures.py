"""What people do to an issue, for the loopback GitHub. `pull_fixtures.add_issue` opens one."""

import re
from datetime import UTC, datetime

from tests.support.github_fixtures import route
from tests.support.pull_check_fixtures import person
from tests.support.pull_fixtures import add_issue, merge

LABEL = "ready"


def queue_issue(hub, number, text="", author="ann", labeller=None):
    """Open a labelled issue. Only `ann` has write access."""
    with hub.lock:
        body = f"body-of-{number}. {text}"
        add_issue(hub, number, f"Issue {number}", body=body, user=_user(hub, author))
        label(hub, number, labeller or author)


def label(hub, number, login):
    hub.issues[number]["labels"] = [{"name": LABEL}]
    _add_event(hub, number, "labeled", login, label={"name": LABEL})


def edit(hub, number, body):
    hub.issues[number]["body"] = body
    hub.last_edits[number] = _now(hub)


def rename(hub, number, title, login):
    hub.issues[number]["title"] = title
    _add_event(hub, number, "renamed", login)


def merge_and_close(hub, number, **options):
    """Merge a pull request, and close the issues that it says it closes."""
    with hub.lock:
        merge(hub, number, **options)
        for issue in re.findall(r"Closes #(\d+)", hub.pulls[number]["body"]):
            hub.issues[int(issue)]["state"] = "closed"


def reports(hub, number):
    bodies = (each["body"] for each in hub.comments if each["issue"] == number)
    return [body for body in bodies if "<!-- gitteam:report" in body]


def _user(hub, login):
    return person(hub, login, "write" if login == "ann" else "read")


def _now(hub):
    return datetime.fromtimestamp(next(hub.ids), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _add_event(hub, number, kind, login, **fields):
    event = {"id": next(hub.ids), "event": kind, "actor": _user(hub, login), **fields}
    hub.issue_events.setdefault(number, []).append({**event, "created_at": _now(hub)})


@route("GET", r"issues/(\d+)/events")
def _events(hub, call, number):
    return hub.issue_events.get(int(number), [])
