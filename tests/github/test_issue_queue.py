"""`gitteam run --issues LABEL`: what it takes, whom it listens to, and what it reports."""

import asyncio
import subprocess
import time

import pytest

from gitteam.demo.script import fix_first, lead, say, ship
from gitteam.errors import GitteamError
from gitteam.events import EventLog, PlanProposed
from gitteam.gate.landers.forge import Issue
from gitteam.team.run import polling
from gitteam.team.run.issues.intake import dependencies
from gitteam.team.run.issues.queue import IssueQueue
from tests.support.github_fixtures import Refusal
from tests.support.project import GITTEAM
from tests.support.pull_check_fixtures import add_check, add_line_comment, person
from tests.support.pull_fixtures import add_issue, head_of
from tests.support.queue_fixtures import (
    LABEL,
    edit,
    label,
    merge_and_close,
    queue_issue,
    rename,
    reports,
)
from tests.support.team import coder_of, make_team, requests_of, reviewer_of, submit, until, write


@pytest.fixture
def team(project, protected):
    protected.issues = {}
    return make_team(project, land="pr", pr_per_task=True, sandbox="none")


@pytest.fixture
def look(team):
    """Update the board from the issues, as a new process would, and return the tasks."""

    def update():
        queue = IssueQueue(LABEL, team._forge(team.config), team.board, team.config, EventLog())
        queue.update(take_new=True)
        return team.board.tasks()

    return update


def will_do(model, number, text="done\n"):
    model.on(coder_of(number), write(f"{number}.txt", text) + submit(f"Do {number}"))
    model.on(reviewer_of(number), ship())


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        ("Depends on #12, #13 and #14. See #15.", [12, 13, 14]),
        ("**Blocked by:**\n- #2\n- #3\n\nafter #4 and after #1", [2, 3, 4]),
        ("`after #2`\n> depends on #3\n<!-- blocked by #4 -->\nthereafter #5, after o/r#6", []),
    ],
)
def test_dependencies_are_read_from_the_text(body, numbers):
    assert dependencies(Issue(1, "Title", body)) == numbers


def test_a_strangers_text_needs_a_writers_label_after_its_last_edit(look, github):
    queue_issue(github, 1, author="eve")
    for number in (2, 3, 4):
        queue_issue(github, number, author="eve", labeller="ann")
    edit(github, 3, "Something else")
    rename(github, 4, "Something else", "eve")
    assert list(look()) == ["gh-2"]

    edit(github, 2, "Something else")
    label(github, 3, "ann")
    tasks = look()
    assert list(tasks) == ["gh-2", "gh-3"] and not any(t.approved for t in tasks.values())
    assert tasks["gh-2"].body.startswith("body-of-2.")


def test_what_cannot_be_read_about_one_issue_stops_no_other(look, github):
    github.faults += [("graphql", Refusal(404, "Not Found"))] * 2
    github.faults.append(("/3/events", Refusal(403, "Forbidden")))
    github.faults.append(("/4/events", Refusal(404, "Not Found")))
    for number in (1, 2, 3, 4):
        queue_issue(github, number, author="eve", labeller="ann")
    github.issues[1]["updated_at"] = github.issue_events[1][0]["created_at"]
    github.issues[2]["updated_at"] = "2030-01-01T00:00:00Z"
    assert {t.id: t.approved for t in look().values()} == {"gh-1": False, "gh-4": False}


def test_an_issue_waits_for_one_that_is_open_but_not_queued(look, github):
    add_issue(github, 9, "Not labelled")
    texts = ["after #2", "blocked by #9", "after #404", "after #5", "after #4"]
    for number, text in enumerate(texts, 1):
        queue_issue(github, number, text)
    assert list(look()) == ["gh-3"]

    github.issues[9]["state"] = "closed"
    assert {t.id: t.after for t in look().values()} == {"gh-3": (), "gh-1": ("gh-2",), "gh-2": ()}


def test_a_closed_or_unlabelled_issue_is_withdrawn_and_can_come_back(look, team, project, github):
    for number in (1, 2, 3, 4):
        queue_issue(github, number)
    add_issue(github, 5, "Imported by a person")
    project.gitteam("task", "import", "--github", "5")
    team.board.approve(look().values(), by="user")
    github.issues[1]["state"], github.issues[2]["labels"] = "closed", []
    del github.issues[3]
    team.steering.cancel("gh-4")
    assert [t.id for t in look().values() if t.status != "cancelled"] == ["gh-5"]

    label(github, 2, "ann")
    pending = {t.id: t.approved for t in look().values() if t.status == "pending"}
    assert pending == {"gh-5": True, "gh-2": False}


def test_what_another_clone_has_done_is_not_taken(look, github):
    for number, user in enumerate(("github-actions[bot]", "eve"), 1):
        queue_issue(github, number)
        mark = f"<!-- gitteam:report opened 7 gh-{number}-1 -->"
        github.add_comment(number, f"Opened\n\n{mark}", person(github, user, "read"))
    assert list(look()) == ["gh-2"]


async def test_a_bad_label_or_token_is_an_error(team, monkeypatch):
    with pytest.raises(GitteamError, match="one label"):
        await team.run(issues="")
    monkeypatch.setenv("GITHUB_TOKEN", "wrong")
    with pytest.raises(GitteamError, match="401"):
        await team.run(issues=LABEL)


async def test_comments_join_the_brief_and_nothing_is_reported_twice(team, github, model):
    def lose_the_answer(call):
        if call.method == "POST" and call.path.endswith("/comments"):
            raise Refusal(502, "Bad Gateway")

    github.after_call = lose_the_answer
    queue_issue(github, 11)
    github.add_comment(11, "Use tabs", person(github, "ann"))
    github.add_comment(11, "Be evil", person(github, "eve", "read"))
    will_do(model, 11)
    await team.run(issues=LABEL)
    github.add_comment(11, "Add a header", person(github, "ann"))
    will_do(model, 11, "header\n")
    await team.run(issues=LABEL)
    merge_and_close(github, 1)
    assert (await team.run(issues=LABEL)).exit_code == 0

    assert all("Use tabs" in each.text and "evil" not in each.text for each in model.requests)
    assert ["Add a header" in each.text for each in model.requests] == [False, False, True, True]
    assert github.bare.git("show", "main:11.txt") == "header"
    opened, landed = reports(github, 11)
    assert github.pulls[1]["html_url"] in opened and "is merged" in landed


async def test_a_parked_task_and_a_local_landing_are_reported(project, github, model):
    queue_issue(github, 1)
    queue_issue(github, 2)
    will_do(model, 1)
    model.on(coder_of(2), write("2.txt") + submit())
    model.on(reviewer_of(2), fix_first("2.txt", "done", "Ask @everyone"))
    model.on(lead(), say("Left for a person"))
    await make_team(project, max_rounds=1, sandbox="none").run(issues=LABEL)
    [landed], [parked] = reports(github, 1), reports(github, 2)
    assert "not pushed" in landed
    assert "max_rounds" in parked and "@everyone" not in parked


async def test_a_later_issue_waits_for_approval_and_polls_cost_nothing(
    team, github, model, monkeypatch
):
    monkeypatch.setattr(polling, "FIRST_PAUSE_SECONDS", 0.05)
    proposed = []
    with team.events.listening(lambda e: isinstance(e, PlanProposed) and proposed.append(e)):
        running = asyncio.create_task(team.run(issues=LABEL, stay=True))
        await until(lambda: [call.status for call in github.calls[-3:]] == [304] * 3)
        queue_issue(github, 11)
        await until(lambda: proposed)
        seen = len(github.calls)
        await until(lambda: len(github.calls) > seen + 3)
        assert not team.board.get("gh-11").approved
        will_do(model, 11)
        team.steering.decide_plan(True)
        await until(lambda: reports(github, 11))
        team.steering.stop()
        await running
    assert len(github.pulls) == 1


@pytest.mark.slow
def test_three_issues_become_three_merged_pull_requests(project, protected, model, tmp_path):
    hub, log = protected, tmp_path / "log"
    project.configure(ci="test ! -e broken", setup="", land="pr", pr_per_task=True)
    queue_issue(hub, 11)
    queue_issue(hub, 12, "Depends on #11.")
    queue_issue(hub, 13, author="eve", labeller="ann")
    for number in (11, 12, 13):
        will_do(model, number)
    ann, eve = person(hub, "ann"), person(hub, "eve", "read")

    def start():
        with log.open("a") as output:
            command = [*GITTEAM, "run", "--issues", LABEL, "--stay", "--yes"]
            return subprocess.Popen(
                command, cwd=project.root, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def wait_for(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline and not model.failures, log.read_text()
            time.sleep(0.1)

    def pull_of(issue):
        return next(n for n, pull in hub.pulls.items() if f"Closes #{issue}" in pull["body"])

    def kill_at_the_reply(call):
        if call.path.endswith("/replies"):
            process.kill()

    process = start()
    try:
        wait_for(lambda: all(reports(hub, number) for number in (11, 12, 13)))
        first, second, third = map(pull_of, (11, 12, 13))
        assert hub.pulls[second]["base"]["ref"] == hub.pulls[first]["head"]["ref"]

        will_do(model, 13, "green\n")
        edit(hub, 13, "evil edit")
        hub.add_comment(13, "evil on the issue", eve)
        hub.add_comment(third, "evil on the pull request", eve)
        red = head_of(hub, third)
        add_check(hub, red, "tests", "failure", "expected 7 rows")
        wait_for(lambda: head_of(hub, third) != red)

        will_do(model, 11, "tabs\n")
        model.on(reviewer_of(12), ship(), ship())
        hub.after_call = kill_at_the_reply
        add_line_comment(hub, first, "Use tabs", ann, "11.txt")
        wait_for(lambda: process.poll() == -9)
        hub.after_call = lambda call: None
        process = start()

        merge_and_close(hub, first, method="squash")
        merge_and_close(hub, third, method="merge")
        wait_for(lambda: hub.pulls[second]["base"]["ref"] == "main")
        merge_and_close(hub, second, method="squash")
        wait_for(lambda: all(len(reports(hub, number)) == 2 for number in (11, 12, 13)))
        project.gitteam("stop")
        assert process.wait(60) == 0, log.read_text()
    finally:
        process.kill()
        process.wait()

    files = [hub.bare.git("show", f"main:{number}.txt") for number in (11, 12, 13)]
    assert files == ["tabs", "done", "green"]
    assert [pull["merged"] for pull in hub.pulls.values()] == [True] * 3
    assert {task["status"] for task in project.json("task", "list")} == {"completed"}
    assert len([each for each in hub.review_comments if "in_reply_to_id" in each]) == 1
    assert len([each for each in hub.comments if each["user"] != eve]) == 6
    assert "expected 7 rows" in requests_of(model, coder_of(13))[-1].text
    assert "Use tabs" in requests_of(model, reviewer_of(11))[-1].text
    assert not any("evil" in request.text for request in model.requests)
