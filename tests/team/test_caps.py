"""Nothing lands unproven, and everything ends."""

import asyncio
import itertools

import pytest

from gitteam.demo.script import call, fix_first, lead, reviewer, say, ship, teammate
from gitteam.events import RunStarted
from tests.support.script import http_error, using
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    write,
)


@pytest.fixture
def quiet_lead(model):
    model.on(lead(), say("It is for the person."), repeat=True)


@pytest.mark.parametrize(
    "answer", [say("SHIP"), say(""), http_error(400, "invalid_request_error")], ids=str
)
async def test_without_a_verdict_nothing_lands_and_a_retry_only_reviews(project, model, answer):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("a") + submit())
    model.on(reviewer(), answer, repeat=True)

    result = await team.run()

    assert (result.exit_code, result.remaining[0].task.status) == (1, "parked")
    assert result.remaining[0].way_on == "gitteam task retry a"
    assert landed_files(project) == set()

    model.on(reviewer(), ship())
    team.board.apply("a", "retry", by="user")
    assert (await team.run()).exit_code == 0
    assert len(requests_of(model, teammate())) == 1


async def test_a_reviewer_that_always_objects_parks_the_task(project, model, quiet_lead):
    team, versions = make_team(project, max_rounds=2), itertools.count()
    add_task(team, "a")
    add_task(team, "after-a", after=["a"])
    add_easy_task(team, model, "b")
    model.on(coder_of("a"), lambda _: write("a", f"bad {next(versions)}\n") + submit(), repeat=True)
    model.on(reviewer_of("a"), fix_first("a", "bad", "Still bad."), repeat=True)

    result = await team.run()

    parked, blocked = result.remaining
    assert "max_rounds" in parked.why
    assert "Still bad." in parked.why
    assert blocked.why == "It waits for a (parked)."
    assert len(requests_of(model, coder_of("a"))) == 2
    assert landed_files(project) == {"b.txt"}
    assert project.git("show", "gitteam/default/task/a:a") == "bad 1"
    assert "Task a is parked" in requests_of(model, lead())[0].first_message


async def test_a_silent_teammate_is_reminded_twice_and_its_work_is_kept(project, model, quiet_lead):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("half"), say("Done."), say("Done."), say("Done."))

    result = await team.run()

    assert "without calling Submit" in result.remaining[0].why
    assert landed_files(project, "gitteam/default/task/a") == {"half"}

    model.on(coder_of("a"), submit())
    model.on(reviewer(), ship())
    team.board.apply("a", "retry", by="user")
    await team.run()
    assert landed_files(project) == {"half"}


async def test_giving_up_wakes_the_lead_who_can_replan_only_its_own_tasks(project, model):
    team = make_team(project)
    add_task(team, "theirs")
    model.on(coder_of("theirs"), call("GiveUp", reason="The API is gone."))
    model.on(
        lead("The API is gone."),
        call("TaskUpdate", id="theirs", action="cancel")
        + call("TaskCreate", id="b", title="Another way", body="body-of-b."),
        say("Replanned."),
    )
    model.on(coder_of("b"), write("b") + submit())
    model.on(reviewer(), ship())

    result = await team.run()

    assert [(r.task.id, r.task.status) for r in result.remaining] == [("theirs", "parked")]
    assert landed_files(project) == {"b"}


async def test_a_spent_budget_stops_every_call_and_lands_nothing(project, model):
    team = make_team(project, budget_usd=0.5, teammates=1)
    add_task(team, "a")
    add_task(team, "b", after=["a"])
    model.on(coder_of("a"), using(write("a") + submit(), output_tokens=100_000))

    result = await team.run()

    assert len(model.requests) == 1
    assert [r.task.status for r in result.remaining] == ["parked", "pending"]
    assert "budget" in result.reason
    assert landed_files(project) == set()


async def test_turns_are_capped(project, model, quiet_lead):
    team, numbers = make_team(project, max_turns=4), itertools.count()
    add_task(team, "a")
    model.on(coder_of("a"), lambda _: write(f"f{next(numbers)}"), repeat=True)

    result = await team.run()

    assert result.remaining[0].task.status == "parked"
    assert len(requests_of(model, teammate())) == 4


async def test_two_teammates_that_mail_for_ever_park(project, model, quiet_lead):
    team, numbers = make_team(project, max_messages=3), itertools.count()
    for name, peer in ("ab", "ba"):
        add_task(team, name)
        model.on(
            coder_of(name),
            lambda _, to=peer: call("SendMessage", to=to, message=f"ping {next(numbers)}"),
            repeat=True,
        )

    result = await team.run()

    assert all("max_messages" in item.why for item in result.remaining)
    assert len(requests_of(model, teammate())) == 8


async def test_tasks_that_each_make_another_stop_at_the_cap(project, model):
    team, numbers = make_team(project, max_tasks=2), itertools.count()
    add_task(team, "first")

    def spawn(_):
        n = next(numbers)
        return call("TaskCreate", title=f"More {n}", body="More.") + write(f"f{n}") + submit()

    model.on(teammate(), spawn, repeat=True)
    model.on(reviewer(), ship(), repeat=True)

    (parked,) = (await team.run()).remaining

    assert len(team.board.tasks()) == 4
    assert (parked.task.status, "max_tasks" in parked.why) == ("parked", True)


async def test_an_outage_does_not_park_the_whole_board(project, model):
    team = make_team(project, teammates=1)
    for name in "abcde":
        add_task(team, name)
    model.on(teammate(), http_error(401, "authentication_error"), repeat=True)

    result = await team.run()

    assert [r.task.status for r in result.remaining] == ["parked"] * 3 + ["pending"] * 2
    assert "keeps failing" in result.reason


async def test_a_plan_that_fails_is_not_success(project, model):
    model.on(lead(), http_error(400, "invalid_request_error", "No such model."))

    result = await make_team(project).run("a goal")

    assert result.exit_code == 1
    assert "No such model." in result.reason


async def test_an_unknown_role_parks_only_its_task(project, model):
    team = make_team(project)
    add_task(team, "a", role="codr")
    add_easy_task(team, model, "b")

    result = await team.run()

    assert "Did you mean `coder`?" in result.remaining[0].why
    assert landed_files(project) == {"b.txt"}


@pytest.mark.parametrize("goal", [None, "a goal"])
async def test_a_run_whose_target_disappears_ends_and_the_next_carries_on(project, model, goal):
    team = make_team(project)
    add_easy_task(team, model, "a")
    model.on(lead(), say("It is planned."), repeat=True)

    def rename(event):
        if isinstance(event, RunStarted):
            project.git("branch", "-m", "other")

    with team.events.listening(rename):
        result = await asyncio.wait_for(team.run(goal), 30)

    assert (result.exit_code, "`main` does not exist" in result.reason) == (1, True)
    project.git("branch", "-m", "main")
    assert (await team.run()).exit_code == 0
    assert bool(requests_of(model, lead("a goal"))) == bool(goal)


async def test_a_goal_that_could_not_be_planned_is_taken_up_by_the_next_run(project, model):
    team = make_team(project)
    model.on(lead("a goal"), http_error(401, "authentication_error"), say("Nothing is needed."))

    assert (await team.run("a goal")).exit_code == 1
    assert (await team.run()).lead_says == "Nothing is needed."
