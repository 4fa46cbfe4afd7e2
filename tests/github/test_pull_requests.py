import asyncio

import pytest

from gitteam.board.sharing.remote import Remote
from gitteam.board.task import Task
from gitteam.demo.script import reviewer, ship
from gitteam.errors import GitteamError
from gitteam.gate.landers.pull_text import describe
from gitteam.storage import append_record
from tests.support.github_fixtures import Refusal
from tests.support.pull_fixtures import add_issue, close, merge
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    landed_files,
    make_team,
    submit,
    until,
    write,
)


@pytest.fixture
def team(project, protected):
    return make_team(project, land="pr")


@pytest.fixture
def per_task(project, protected):
    return make_team(project, land="pr", pr_per_task=True)


def changed_by(hub, number):
    span = f"main...{hub.pulls[number]['head']['ref']}"
    return hub.bare.git("diff", "--name-only", span).split()


def statuses(team):
    return {task.id: task.status for task in team.board.tasks().values()}


@pytest.mark.parametrize(("method", "delete"), [("squash", False), ("merge", True)])
async def test_one_request_collects_tasks_and_the_next_begins_after_its_merge(
    team, github, model, method, delete
):
    add_easy_task(team, model, "a", closes=12)
    add_easy_task(team, model, "b", after=["a"])
    assert (await team.run()).exit_code == 0
    [pull] = github.pulls.values()
    assert f"main gets 2 tasks when {pull['html_url']} is merged" in team.paths.events.read_text()
    assert (pull["title"], changed_by(github, 1)) == ("Task a, and 1 more", ["a.txt", "b.txt"])
    for text in ("`a` Task a | green | SHIP", "`b` Task b", "2 tasks, $", "\nCloses #12"):
        assert text in pull["body"]

    merge(github, 1, method, delete)
    add_easy_task(team, model, "c")
    assert (await team.run()).exit_code == 0
    branch = github.pulls[2]["head"]["ref"]
    assert github.bare.git("log", "--format=%s", f"main..{branch}") == "Add c"
    assert "`a`" not in github.pulls[2]["body"]


@pytest.mark.parametrize("moment", ["during the work", "just before the push"])
async def test_a_squash_merge_under_a_live_task_strands_and_repeats_nothing(
    team, github, model, monkeypatch, moment
):
    def merge_first_request():
        if 1 in github.pulls and not github.pulls[1]["merged"]:
            merge(github, 1)

    add_easy_task(team, model, "a")
    add_task(team, "b", after=["a"])
    work = write("a.txt", "changed by b\n") + submit("Change a")
    if moment == "during the work":
        model.on(coder_of("b"), lambda _: merge_first_request() or work)
    else:
        model.on(coder_of("b"), work)
        advance = Remote.push
        monkeypatch.setattr(Remote, "push", lambda *a: merge_first_request() or advance(*a))
    model.on(reviewer("body-of-b."), ship())

    assert (await team.run()).exit_code == 0
    merge(github, 2)
    assert github.bare.git("show", "main:a.txt") == "changed by b"
    assert github.pulls[2]["head"]["sha"] == team.board.get("b").landing.commit


async def test_a_crash_before_the_board_hears_and_then_a_squash_lands_nothing_twice(
    project, team, github, model, clone
):
    add_easy_task(team, model, "a")
    await team.run()
    project.git("update-ref", project.paths.board_ref, f"{project.paths.board_ref}~")
    assert statuses(team) == {"a": "in_review"}
    other = clone()
    other.git("switch", "-q", github.pulls[1]["head"]["ref"])
    other.commit({"a.txt": "touched up"})
    other.git("push", "-q")
    merge(github, 1, delete_branch=True)

    assert (await team.run()).exit_code == 0
    assert (statuses(team), len(github.pulls), len(model.requests)) == ({"a": "completed"}, 1, 2)


async def test_a_task_is_not_done_until_github_has_opened_its_request(team, github, model):
    github.faults += [("POST", Refusal(403, "Not permitted to create pull requests"))] * 2
    add_easy_task(team, model, "a")
    [left] = (await team.run()).remaining
    assert "Not permitted" in left.why

    assert (await team.run()).exit_code == 0
    assert (changed_by(github, 1), len(model.requests)) == (["a.txt"], 2)


async def test_a_request_that_was_closed_is_not_built_on(team, github, model):
    add_easy_task(team, model, "a")
    await team.run()
    close(github, 1)
    add_easy_task(team, model, "b")
    with pytest.raises(GitteamError, match="closed without being merged"):
        await team.run()

    github.bare.git("branch", "-D", github.pulls[1]["head"]["ref"])
    assert (await team.run()).exit_code == 0
    assert changed_by(github, 2) == ["b.txt"]


@pytest.mark.parametrize(("token", "message"), [("wrong", "401"), (" ", "needs a GitHub token")])
async def test_a_bad_token_is_named_before_any_model_call(team, model, monkeypatch, token, message):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    add_task(team, "a")
    with pytest.raises(GitteamError, match=message):
        await team.run()
    assert model.requests == []


async def test_per_task_requests_stand_alone_and_are_merged_in_any_order(per_task, github, model):
    for name, after in {"a": [], "b": []}.items():
        add_easy_task(per_task, model, name, after=after)
    result = await per_task.run()
    numbers = {changed_by(github, number)[0]: number for number in github.pulls}
    assert [changed_by(github, number) for number in numbers.values()] in (
        [["a.txt"], ["b.txt"]],
        [["b.txt"], ["a.txt"]],
    )
    assert f"pull/{numbers['a.txt']} to be merged" in result.remaining[0].why
    head_of_b = github.pulls[numbers["b.txt"]]["head"]["sha"]

    merge(github, numbers["a.txt"], delete_branch=True)
    add_easy_task(per_task, model, "c", after=["a"])
    await per_task.run()
    assert statuses(per_task) == {"a": "completed", "b": "in_review", "c": "in_review"}
    assert github.pulls[numbers["b.txt"]]["head"]["sha"] == head_of_b
    assert changed_by(github, 3) == ["c.txt"]

    merge(github, numbers["b.txt"])
    merge(github, 3, "merge")
    assert (await per_task.run()).exit_code == 0
    assert landed_files(github.bare) == {"a.txt", "b.txt", "c.txt"}
    assert (len(github.pulls), len(model.requests)) == (3, 6)


async def test_an_attended_run_waits_for_the_merge_and_only_then_says_landed(
    per_task, github, model
):
    add_easy_task(per_task, model, "a")
    running = asyncio.create_task(per_task.run(attended=True))
    await until(lambda: per_task.board.get("a").pull)
    assert per_task.board.get("a").describe_landing("main").startswith("Pushed to http")

    merge(github, 1)
    [task] = (await running).completed
    assert task.describe_landing("main") == "Landed on main"


async def test_a_revised_task_updates_its_own_request_without_force(per_task, github, model, clone):
    add_task(per_task, "a")
    model.on(coder_of("a"), write("a.txt", "one") + submit(), write("a.txt", "both") + submit())
    model.on(reviewer(), ship(), ship())
    await per_task.run()
    other = clone()
    other.commit({"a.txt": "theirs"})
    github.bare.git("fetch", "-q", str(other.root), "main:main")

    await per_task.run()
    merge(github, 1)
    assert (len(github.pulls), github.bare.git("show", "main:a.txt")) == (1, "both")
    assert (await per_task.run()).exit_code == 0


def test_the_text_of_a_request_is_inert_and_fits(tmp_path):
    ledger = tmp_path / "spend.jsonl"
    for task_id, cost in (("t0", 1.25), ("t0", 0.5), ("t0", None), ("elsewhere", 9)):
        entry = {"version": 1, "time": 0, "run": "r", "tokens": 1}
        append_record(ledger, {**entry, "task_id": task_id, "cost_usd": cost})
    title = "@everyone | <img src=x> fixes #5 " + "x" * 900
    heading, body = describe([Task(id=f"t{n}", title=title) for n in range(1000)], ledger)
    assert len(heading) <= 256 and len(body) <= 65_536
    assert not any(live in body for live in ("@everyone", " <img", "fixes #5"))
    assert body.splitlines()[4].count("|") == 5
    assert "more: see the commits" in body and "1000 tasks, $1.75" in body


def test_issues_are_imported_by_number_or_label_once_and_unapproved(project, board, github):
    for number in range(1, 121):
        add_issue(github, number, f"Issue {number}", labels=["bug"])
    add_issue(github, 200, "--since is off", body="Steps:\r\n1. Run it")
    add_issue(github, 201, "Closed", state="closed")
    add_issue(github, 202, "A pull request", labels=["bug"], pull_request={})

    assert "404" in project.gitteam("task", "import", "--github", "200", "999", expect=2).stderr
    first = project.gitteam("task", "import", "--github", "#200", "201,202", "7")
    assert first.stdout.split() == ["gh-200", "gh-7"]
    assert "#201 is closed" in first.stderr and "#202 is a pull request" in first.stderr
    second = project.gitteam("task", "import", "--github", "--label", "bug")
    assert second.stdout.split() == [f"gh-{n}" for n in range(1, 121) if n != 7]
    task = board.get("gh-200")
    assert (task.title, task.body) == ("--since is off", "Steps:\n1. Run it")
    assert (task.closes, task.approved) == (200, False)


def test_an_imported_issue_lands_with_a_commit_that_closes_it(project, protected, model):
    add_issue(protected, 12, "Export", body="body-of-12.")
    project.configure(ci="true", setup="", land="pr")
    model.on(coder_of("12"), write("export.txt") + submit("Add the export"))
    model.on(reviewer(), ship())
    project.gitteam("task", "import", "--github", "12")

    result = project.gitteam("run", "--yes")

    pull = protected.pulls[1]
    assert "\nCloses #12\n" in protected.bare.git("log", "-1", "--format=%B", pull["head"]["sha"])
    assert pull["html_url"] in result.stdout + result.stderr
