"""What a release stored opens whole in today's code, and its killed run carries on.

record_state.py tells how each task got where it is. Mend the code when a test here fails, never
the recording: people have such state on their disks.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from gitteam.api import Team
from gitteam.demo.script import lead, say, ship
from tests.release.state_files import report_file, restore
from tests.support.project import Project, linux_only, need
from tests.support.team import coder_of, landed_files, requests_of, reviewer_of, submit, write

RECORDINGS = sorted(Path(__file__).parent.glob("format_*"))
TASKS = ["landed", "parked", "held", "granted", "asked", "killed", "approved", "unapproved"]


@pytest.fixture(params=RECORDINGS, ids=lambda folder: folder.name)
def recording(request):
    return request.param


@pytest.fixture
def project(recording, tmp_path, home):
    root = tmp_path.resolve() / "project"
    restore(recording, root, Path(os.environ["GITTEAM_HOME"]).resolve())
    return Project(root)


def parsed(command, text):
    return list(map(json.loads, text.splitlines())) if command == "log" else json.loads(text)


def released(recording, command):
    return parsed(command, report_file(recording, command).read_text("utf-8"))


def today(project, command):
    return parsed(command, project.gitteam(*command.split(), "--json").stdout)


def without_new_keys(now, then):
    """Output may gain keys. Every key that the release printed must keep its value."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_keys(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_keys, now, then))
    return now


def assert_as_released(project, recording, command):
    then = released(recording, command)
    assert without_new_keys(today(project, command), then) == then, command


def stored_transcript(project, conversation):
    path = project.root / f".git/gitteam/default/transcripts/{conversation}.jsonl"
    return list(map(json.loads, path.read_text("utf-8").splitlines()))


def script_the_rest(model):
    """The held and the parked task have no part, so a request for one fails."""
    model.on(coder_of("killed"), submit("Add unsaved.txt"))
    for task_id in ("asked", "approved", "unapproved"):
        model.on(coder_of(task_id), write(f"{task_id}.txt") + submit())
    for task_id in ("killed", "granted", "asked", "approved", "unapproved"):
        model.on(reviewer_of(task_id), ship())
    model.on(lead(), say("Noted."), repeat=True)


def test_every_task_opens_as_the_release_reported_it(project, recording):
    assert [task["id"] for task in released(recording, "task list")] == TASKS
    for command in ("task list", *(f"task show {task_id}" for task_id in TASKS)):
        assert_as_released(project, recording, command)


def test_approvals_hold_and_rest_on_the_clones_key(project):
    tasks = Team(project.root).board.tasks()
    assert [task.id for task in tasks.values() if not task.approved] == ["unapproved"]
    assert tasks["granted"].decision.granted is True

    (project.root / ".git/gitteam/.shared/clone.key").unlink()

    tasks = Team(project.root).board.tasks()
    assert not any(task.approved for task in tasks.values() if task.status != "completed")
    assert tasks["granted"].decision.granted is None


@pytest.mark.parametrize(
    "command",
    [
        *("inbox user", "inbox lead", "inbox coder-1"),
        *("inbox lead --unread", "inbox coder-1 --unread"),
        *("log", "cost", "cost --last", "verify", "notes list"),
    ],
)
def test_a_command_reads_what_the_release_read(project, recording, command):
    assert released(recording, command)
    assert_as_released(project, recording, command)


def test_status_sees_the_crash_and_what_waits_for_the_person(project, recording):
    then = released(recording, "status")
    del then["advice"]  # Its wording is free to change.

    assert without_new_keys(today(project, "status"), then) == then
    assert (then["state"], then["problems"]) == ("crashed", [])


def test_the_report_shows_the_stored_work(project, recording, tmp_path):
    project.gitteam("report", "--output", str(tmp_path / "report.html"))

    page = (tmp_path / "report.html").read_text("utf-8")
    commit = released(recording, "task show landed")["landing"]["commit"]
    expected = [*(f"Task {task_id}" for task_id in TASKS), commit[:7], "the-goal", "It is sloppy."]
    assert [text for text in expected if text not in page] == []


def test_the_killed_run_carries_on(project, recording, model):
    start, *records = stored_transcript(project, "task-killed-0")
    old_events = released(recording, "log")
    assert project.git("log", "--all", "--format=%H", "--", "unsaved.txt") == ""
    script_the_rest(model)

    result = project.json("run", "--yes", expect=1)

    # The scripted model also checks the thinking block's signature, which covers all before it.
    (resumed,) = requests_of(model, coder_of("killed"))
    (reply,) = (record for record in records if record["type"] == "reply")
    assert (resumed.system, resumed.turn) == (start["setup"]["system"], 1)
    assert resumed.turns[1].blocks == reply["content"]
    for record in records:
        if record["type"] in ("note", "result"):
            assert resumed.text.count(record["text"]) == 1
    assert resumed.text.count("body-of-killed.") == 1
    assert project.git("show", "main:unsaved.txt") == "written before the kill"

    (answered,) = requests_of(model, coder_of("asked"))
    assert answered.turn == 1
    assert "Spaces, naturally." in answered.last_message

    assert landed_files(project) == {
        *(".gitteam/config.toml", "landed.txt", "unsaved.txt", "protected/granted.txt"),
        *("asked.txt", "approved.txt", "unapproved.txt"),
    }
    for task_id in ("landed", "held", "parked"):
        assert_as_released(project, recording, f"task show {task_id}")
    landing = Team(project.root).board.get("granted").landing
    assert landing.submission == released(recording, "task show granted")["submission"]
    assert len(requests_of(model, reviewer_of("granted"))) == 1  # It had not heard the mail.

    assert resumed.text.count("Unread mail for the teammate.") == 1
    (woken,) = requests_of(model, lead())
    assert woken.text.count("Unread mail for the lead.") == 1
    assert woken.text.count("the-goal") == 1
    # The task `approved` comes after `killed`, so it hears what was said about that.
    hearers = (reviewer_of("killed"), coder_of("approved"), reviewer_of("approved"))
    later = [request for who in hearers for request in requests_of(model, who)]
    for text, readers in {
        "Unread mail for the teammate.": [resumed, *later],
        "Unread mail for the lead.": model.requests,
        "Keep it short.": [],
    }.items():
        assert [request for request in model.requests if text in request.text] == readers
    for member in ("lead", "coder-1"):
        assert "user" not in [m["sender"] for m in project.json("inbox", member, "--unread")]

    events = today(project, "log")
    old, new = events[: len(old_events)], events[len(old_events) :]
    assert without_new_keys(old, old_events) == old_events
    assert {event["run"] for event in new} == {released(recording, "status")["run"]["id"]}
    assert [event for event in new if event["type"] == "DecisionNeeded"] == []
    spent_before = released(recording, "cost --last")["total"]["cost_usd"]
    spent_now = sum(event["cost_usd"] for event in new if event["type"] == "ModelCalled")
    assert result["cost_usd"] == pytest.approx(spent_before + spent_now, abs=1e-4)


def test_earlier_spend_counts_against_the_budget(project, recording, model):
    spent = released(recording, "cost --last")["total"]["cost_usd"]

    result = project.json("run", "--yes", "--budget", f"{spent * 0.9:.2f}", expect=1)

    assert model.requests == []
    assert result["cost_usd"] == pytest.approx(spent, abs=1e-4)
    saved = project.git("show", "gitteam/default/task/killed:unsaved.txt")
    assert saved == "written before the kill"


@linux_only
def test_a_tree_that_passed_is_not_tested_again(project, recording, model):
    """A green record holds for the sandbox that it was made in."""
    need(shutil.which("bwrap"), "bubblewrap")
    script_the_rest(model)

    project.gitteam("run", "--yes", "--sandbox", "bubblewrap", expect=1)

    new = today(project, "log")[len(released(recording, "log")) :]
    first = next(event for event in new if event["type"] == "CIFinished")
    landed = released(recording, "task show landed")["landing"]["commit"]
    assert (first["candidate"], first["outcome"]) == (landed, "remembered")


def test_the_parked_task_and_the_held_change_go_on_when_the_person_says_so(project, model):
    script_the_rest(model)
    model.on(coder_of("parked"), write("tidy.txt") + submit())
    model.on(reviewer_of("parked"), ship())
    project.gitteam("task", "retry", "parked")
    project.gitteam("approve", "held")
    Team(project.root).mailbox.take_unread("lead")  # The person's mail would call for new reviews.

    project.gitteam("run", "--yes")

    (retried,) = requests_of(model, coder_of("parked"))
    assert (retried.turn, retried.text.count("body-of-parked.")) == (2, 1)
    assert "It is sloppy." in retried.last_message
    (review,) = requests_of(model, reviewer_of("parked"))
    assert "It is sloppy." in review.first_message
    assert project.git("show", "main:parked.txt") == "still sloppy"
    assert {"tidy.txt", "protected/held.txt"} <= landed_files(project)
    for task_id in ("held", "granted"):
        assert requests_of(model, reviewer_of(task_id)) == []
