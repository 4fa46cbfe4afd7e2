"""A person who is away hears of what needs them, once, as text."""

import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from gitteam import events as ev
from gitteam.cli.notify import channels
from gitteam.cli.notify.notifier import notifying
from gitteam.cli.notify.occasions import Notification, Occasions
from gitteam.demo.script import call, lead, say
from tests.support.project import linux_only, need
from tests.support.team import add_task, coder_of, make_team

HOSTILE = '-u $(touch pwned) <!channel> & \\n "é"'
SPENT = "The budget of $1 is spent. Raise `budget_usd` to go on."


def task(name, status, reason=""):
    return ev.TaskChanged(task_id=name, title=name, status=status, reason=reason)


def mail(recipient, text="Hello"):
    return ev.MailSent(
        member="lead", message_id="1", recipient=recipient, kind="message", text=text
    )


def test_each_occasion_is_notified_once():
    held = ev.ChangeHeld(task_id="c", cause="checkout", text="You edited a.py.")
    story = [
        *((task("old", "parked"), None), (task("a", "pending"), None)),
        *((task("b", "pending"), None), (task("c", "pending"), None)),
        (ev.PlanProposed(task_ids=["a"], summary=""), "plan"),
        (ev.DecisionNeeded(task_id="a", kind="question", text="Port?"), "question"),
        (ev.ChangeHeld(task_id="a", cause="approval", text="Protected."), None),
        (ev.DecisionNeeded(task_id="a", kind="change", text="Protected."), "change"),
        *((held, "checkout"), (held, None), (mail("user"), "mail"), (mail("coder-1"), None)),
        (ev.ChangeHeld(task_id="c", cause="moving", text="main keeps moving."), "moving"),
        (ev.Notice(text="Refused.", request="host:example.com"), "access"),
        *((task("a", "parked", "Gave up."), "parked"), (task("a", "parked", "Again."), None)),
        *((task("b", "parked", SPENT), "budget"), (ev.Notice(text=SPENT), None)),
        *((ev.BudgetChanged(budget_usd=2), None), (task("c", "parked", SPENT), "budget")),
        *((task(name, "cancelled"), None) for name in ("old", "a", "b")),
        (task("c", "completed"), "idle"),
        (ev.RunFinished(exit_code=0, cost_usd=1), "ended"),
    ]
    occasions = Occasions(asks_approval=True, stays=True)
    for event, kind in story:
        assert getattr(occasions.notification_for(event), "kind", None) == kind, event


@linux_only
def test_a_run_notifies_by_command_and_desktop_but_never_rings_a_pipe(project, model, tmp_path):
    desktop, log = tmp_path / "bin/notify-send", tmp_path / "log"
    desktop.parent.mkdir()
    desktop.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >> {tmp_path}/desktop\n')
    desktop.chmod(0o755)
    add_task(make_team(project), "a")
    reason = f"{HOSTILE} {os.environ['ANTHROPIC_API_KEY']}"
    model.on(coder_of("a"), call("GiveUp", reason=reason))
    model.on(lead(), say(""))
    env = {"GITTEAM_NOTIFY": f"sleep 0.3; cat >> {log}; exit 3"}
    env["PATH"] = f"{desktop.parent}:{os.environ['PATH']}"

    result = project.gitteam("run", "--yes", "--ci", "true", expect=1, env=env)

    parked, ended = map(json.loads, log.read_text().splitlines())
    assert (parked["kind"], parked["task_id"], ended["kind"]) == ("parked", "a", "ended")
    assert f"{HOSTILE} [redacted]" in parked["text"]
    shown = (tmp_path / "desktop").read_text()
    assert shown.startswith("--\ngitteam: project\n") and "&lt;!channel&gt; &amp; \\\\n" in shown
    assert "\a" not in result.stdout + result.stderr
    assert result.stderr.count("notify command exited with 3") == 1
    assert not list(tmp_path.rglob("pwned"))


@pytest.mark.slow
def test_a_failed_preflight_is_notified(project, tmp_path):
    add_task(make_team(project), "a")
    project.gitteam("run", "-y", "--ci", "false", "--notify", f"cat >> {tmp_path}/log", expect=2)
    assert "could not start" in json.loads((tmp_path / "log").read_text())["text"]


@pytest.mark.slow
def test_a_command_that_hangs_loses_no_later_notification(project, tmp_path, monkeypatch):
    monkeypatch.setattr(channels, "COMMAND_SECONDS", 1)
    team, command = make_team(project), f"cat >> {tmp_path}/log; sleep 600"
    with notifying(team, command, Occasions(asks_approval=False, stays=False)):
        for number in range(20):
            team.events.emit(mail("user", str(number)))
    assert len(set((tmp_path / "log").read_text().splitlines())) == 20


@pytest.mark.parametrize("variable", ["SLACK_WEBHOOK", "NTFY_URL"])
def test_the_manuals_recipes_post_the_text(variable, monkeypatch):
    need(subprocess.run("command -v jq curl", shell=True).returncode == 0, "jq and curl")
    manual = (Path(__file__).parents[2] / "docs/notifications.md").read_text()
    (line,) = re.findall(f"export GITTEAM_NOTIFY=.*{variable}.*", manual)
    command = subprocess.check_output(f'{line}; printf %s "$GITTEAM_NOTIFY"', shell=True, text=True)
    bodies = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv(variable, f"http://127.0.0.1:{server.server_port}/topic")
        text = f"@/etc/passwd {HOSTILE}\nMore."
        assert channels.run_command(command, Notification("mail", None, text)) == ""
    if variable == "NTFY_URL":
        assert bodies == [text]
    else:
        assert json.loads(bodies[0]) == {"text": text.replace("&", "&amp;").replace("<", "&lt;")}
