"""A run follows its pull requests: checks, comments, conflicts, replies and their end."""

import asyncio
import time

import pytest

from gitteam.demo.script import lead, say, ship
from gitteam.errors import GitteamError
from gitteam.team.run import polling
from tests.support.github_fixtures import Refusal
from tests.support.pull_check_fixtures import (
    add_check,
    add_line_comment,
    add_review,
    add_status,
    person,
)
from tests.support.pull_fixtures import close, enqueue, head_of, merge, push_as_colleague
from tests.support.team import (
    add_easy_task,
    coder_of,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    until,
    write,
)

pytestmark = pytest.mark.slow
both_ways = pytest.mark.parametrize("per_task", [True, False], ids=["per task", "for the team"])


@pytest.fixture
def per_task():
    return True


@pytest.fixture
async def team(project, protected, model, per_task):
    """Task `a` is in pull request 1."""
    team = make_team(project, land="pr", pr_per_task=per_task, max_rounds=3, sandbox="none")
    add_easy_task(team, model, "a")
    await team.run()
    return team


def will_revise(model, text, reply="Done as asked", task="a"):
    model.on(coder_of(task), write(f"{task}.txt", text) + submit(reply))
    model.on(reviewer_of(task), ship())


def last_prompt(model, who):
    return str(requests_of(model, who)[-1].body)


def replies(hub):
    return [each for each in hub.comments + hub.review_comments if "reply-to" in each["body"]]


@both_ways
async def test_checks_and_writers_comments_reach_the_teammate_who_replies_once(team, github, model):
    head, ann = head_of(github, 1), person(github, "ann")
    log = "2030-01-01T00:00:00.1Z expected 7 rows\n##[error]Exit 1\n" + "Cleaning up\n" * 9000
    add_check(github, head, "tests", "failure", log)
    add_status(github, head, "lint", "error", "two long lines")
    add_check(github, head, "flaky", "failure", "red on main too")
    add_check(github, github.bare.git("rev-parse", "main"), "flaky", "failure")
    first = add_line_comment(github, 1, "evil thread", person(github, "eve", "read"), "a.txt")
    add_line_comment(github, 1, "use tabs", ann, "a.txt", in_reply_to_id=first["id"])
    add_review(github, 1, "and a header", ann)
    add_review(github, 1, "evil draft", ann, "PENDING")
    github.add_comment(1, "evil bot", person(github, "helper[bot]"))
    will_revise(model, "fixed\n", "Tabs now, @everyone")

    await team.run()
    await team.run()

    prompt, review = last_prompt(model, coder_of("a")), last_prompt(model, reviewer_of("a"))
    for text in ("Add a", "> expected 7 rows", "two long lines", "a.txt:1: use tabs", "a header"):
        assert text in prompt
    assert "use tabs" in review and "a header" in review
    assert not any(text in prompt + review for text in ("evil", "red on main"))
    assert github.bare.git("show", f"{head_of(github, 1)}:a.txt") == "fixed"
    assert [reply.get("in_reply_to_id") for reply in replies(github)] == [None, first["id"]]
    assert all("Tabs now" in r["body"] and "@everyone" not in r["body"] for r in replies(github))
    assert (len(github.pulls), len(model.requests)) == (1, 4)

    merge(github, 1)
    assert (await team.run()).exit_code == 0
    assert team.board.get("a").pull.state == "merged"
    if not team.config.pr_per_task:
        with pytest.raises(GitteamError, match="several commits"):
            await team.plan_undo()


@both_ways
async def test_a_reply_whose_record_is_lost_is_not_posted_again(team, github, model):
    def lose_the_answer(call):
        if call.method == "POST" and call.path.endswith("/comments"):
            raise Refusal(502, "Bad Gateway")

    head, github.after_call = head_of(github, 1), lose_the_answer
    github.add_comment(1, "Why a text file?", person(github, "ann"))
    model.on(coder_of("a"), submit("It is easy to read"))
    if team.config.pr_per_task:
        model.on(reviewer_of("a"), ship())

    await team.run()

    assert ["easy to read" in reply["body"] for reply in replies(github)] == [True]
    assert (head_of(github, 1), team.board.get("a").pull.unanswered) == (head, ())


@both_ways
async def test_a_check_that_stays_red_parks_the_task_until_a_merge(team, github, model):
    def fail_each_push(call):
        add_check(github, head_of(github, 1), "tests", "failure")

    github.after_call = fail_each_push
    for text in ("two", "three"):
        will_revise(model, text)
    model.on(lead(), say("A person has to look at it."))

    [left] = (await team.run()).remaining
    assert (left.task.status, len(requests_of(model, coder_of("a")))) == ("parked", 3)
    assert "max_rounds" in left.why

    merge(github, 1)
    assert (await team.run()).exit_code == 0


@both_ways
async def test_a_fix_keeps_what_a_colleague_pushed(team, github, model, clone):
    theirs = push_as_colleague(github, clone(), 1, {"a.txt": "theirs\n", "b.txt": "new\n"})
    github.add_comment(1, "add docs", person(github, "ann"))
    model.on(coder_of("a"), write("docs.txt") + submit("Added"))
    model.on(reviewer_of("a"), ship())

    await team.run()
    assert github.bare.git("rev-parse", f"{head_of(github, 1)}^") == theirs
    merge(github, 1)

    files = [github.bare.git("show", f"main:{name}.txt") for name in ("a", "b", "docs")]
    assert files == ["theirs", "new", "done"]


async def test_a_colleagues_push_during_the_fix_is_kept_too(team, github, model, clone):
    def fix(_):
        push_as_colleague(github, other, 1, {"a.txt": "theirs\n"})
        return write("docs.txt") + submit("Added")

    other = clone()
    github.add_comment(1, "add docs", person(github, "ann"))
    model.on(coder_of("a"), fix, submit("Added"))
    model.on(reviewer_of("a"), ship(), ship())

    await team.run()
    merge(github, 1)

    assert [github.bare.git("show", f"main:{n}.txt") for n in ("a", "docs")] == ["theirs", "done"]


@both_ways
async def test_a_run_that_stays_resolves_a_conflict_and_sees_the_merge(
    team, github, model, clone, monkeypatch
):
    monkeypatch.setattr(polling, "LONGEST_PAUSE_SECONDS", 0.3)
    monkeypatch.setattr(polling, "FIRST_PAUSE_SECONDS", 0.3)
    head, other = head_of(github, 1), clone()
    will_revise(model, "both\n")
    github.calls.clear()
    running = asyncio.create_task(team.run(stay=True))
    await until(lambda: sum(call.status == 304 for call in github.calls) > 12)
    assert {call.status for call in github.calls[-6:]} <= {0, 304}

    other.commit({"a.txt": "theirs\n"})
    github.bare.git("fetch", "-q", str(other.root), "main:main")
    await until(lambda: team.board.get("a").pull.head != head)
    merge(github, 1)
    await until(lambda: team.board.get("a").pull.state == "merged")
    team.steering.stop()
    await running

    assert "Resolve the conflicts in: a.txt" in last_prompt(model, coder_of("a"))
    assert github.bare.git("show", "main:a.txt") == "both"
    assert team.board.get("a").status == "completed"


@both_ways
async def test_a_fix_that_misses_the_merge_gets_a_new_pull_request(team, github, model):
    github.add_comment(1, "say more", person(github, "ann"))
    model.on(coder_of("a"), lambda _: merge(github, 1) or write("a.txt", "more") + submit("Ok"))
    model.on(reviewer_of("a"), ship())

    await team.run()
    merge(github, 2)

    assert github.bare.git("show", "main:a.txt") == "more"
    assert [reply["issue"] for reply in replies(github)] == [1]


@pytest.mark.parametrize(("per_task", "has_graphql"), [(True, True), (False, False)])
async def test_a_queued_branch_is_left_alone(team, github, model, has_graphql):
    head = head_of(github, 1)
    enqueue(github, 1)
    if not has_graphql:
        github.faults += [("graphql", Refusal(404, "Not Found"))] * 9
    github.add_comment(1, "add docs", person(github, "ann"))
    model.on(coder_of("a"), write("docs.txt") + submit("Added"))
    model.on(reviewer_of("a"), ship())

    await team.run()
    assert head_of(github, 1) == head
    merge(github, 1)
    merge(github, 2)

    assert (await team.run()).exit_code == 0
    assert github.bare.git("show", "main:docs.txt") == "done"


@pytest.mark.parametrize("per_task", [False])
async def test_feedback_on_the_teams_request_goes_to_the_task_that_caused_it(team, github, model):
    add_easy_task(team, model, "b")
    first = head_of(github, 1)
    await team.run()
    for commit in (first, head_of(github, 1)):
        add_check(github, commit, "tests", "failure", "broken since a")
    add_line_comment(github, 1, "use tabs", person(github, "ann"), "a.txt")
    will_revise(model, "fixed")

    assert (await team.run()).exit_code == 0
    assert all(text in last_prompt(model, coder_of("a")) for text in ("since a", "use tabs"))
    assert github.bare.git("diff", "--name-only", f"main...{head_of(github, 1)}") == "a.txt\nb.txt"


async def test_a_closed_pull_request_parks_its_task_until_a_retry(team, github):
    close(github, 1)
    github.bare.git("branch", "-D", github.pulls[1]["head"]["ref"])
    [left] = (await team.run()).remaining
    assert left.task.status == "parked" and "closed without being merged" in left.why

    team.board.apply("a", "retry", by="user")
    await team.run()
    assert [pull["state"] for pull in github.pulls.values()] == ["closed", "open"]


async def test_a_rate_limit_stops_the_polling_and_not_the_run(team, github):
    github.faults.append(("/reviews", Refusal(403, "rate limit", {"Retry-After": "200"})))
    started = time.monotonic()
    [left] = (await team.run()).remaining
    assert left.task.status == "in_review" and time.monotonic() - started < 200
    assert github.calls[-1].path.endswith("/reviews")
