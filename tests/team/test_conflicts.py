"""Conflicts in a run: they spend no round, take turns, and still end."""

import asyncio

import pytest

from benchmarks import conflicts as benchmark
from gitteam.demo.script import call, lead, reviewer, say, ship
from gitteam.events import ChangeReturned, read_events
from gitteam.team.lifecycle import rounds
from tests.support.team import add_task, coder_of, make_team, requests_of, submit, until, write


@pytest.mark.parametrize(
    ("job", "returns", "most_calls"),
    [(benchmark.CHANGELOG, 0, 11), pytest.param(benchmark.ONE_LINE, 2, 15, marks=pytest.mark.slow)],
)
def test_three_tasks_in_one_file_come_back_at_most_once(tmp_path, job, returns, most_calls):
    counts = benchmark.count(tmp_path / "project", job, tasks=3, teammates=3)
    assert (counts.parked, counts.returns) == (0, returns)
    assert counts.calls <= most_calls  # Without conflicts they make 9.


@pytest.mark.parametrize(
    ("cap", "status"), [(2, "completed"), pytest.param(1, "parked", marks=pytest.mark.slow)]
)
async def test_conflicts_spend_no_round_and_have_their_own_cap(
    project, model, monkeypatch, cap, status
):
    monkeypatch.setattr(rounds, "MAX_CONFLICTS", cap)
    team = make_team(project, max_rounds=1)
    add_task(team, "a")

    def outdated(request):
        project.commit({"README.md": f"the user's {request.turn}\n"})
        return write("README.md", f"mine {request.turn}\n") + submit()

    model.on(coder_of("a"), outdated, outdated, write("README.md", "both\n") + submit())
    model.on(reviewer(), ship())
    model.on(lead(), say("Tell the person."))
    await team.run()

    task = team.board.get("a")
    assert (task.status, task.rounds) == (status, 1)
    assert "Resolve the conflicts in" in requests_of(model, coder_of("a"))[-1].last_message
    assert status == "completed" or "still conflicts after 1" in task.reason


def script_a_holder_and_a_waiter(project, model, team):
    """`a` conflicts with the user's commit. `b` then submits a change to the same file."""

    def outdated(_):
        project.commit({"README.md": "the user's\n"})
        return write("README.md", "a\n") + submit()

    def is_being_resolved():
        return team.board.get("a").conflicted

    add_task(team, "a")
    model.on(coder_of("a"), outdated)
    model.on(coder_of("b"), write("README.md", "the user's\nb\n") + submit())
    model.on(reviewer(), ship(), repeat=True)
    model.on(lead(), say("Tell the person."), repeat=True)
    return is_being_resolved


def b_is_reviewed(model):
    return requests_of(model, reviewer("body-of-b."))


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["leaves markers", "asks", "is cancelled"])
async def test_a_holder_that_stops_holds_up_nobody(project, model, ending):
    team = make_team(project)
    is_being_resolved = script_a_holder_and_a_waiter(project, model, team)
    last = call("AskHuman", question="Which?") if ending == "asks" else submit()
    reply = last.once(lambda: b_is_reviewed(model) and ending != "is cancelled")
    model.on(coder_of("a"), reply, repeat=True)
    run = asyncio.create_task(team.run())
    await until(is_being_resolved)
    add_task(team, "b")
    if ending == "is cancelled":
        await until(lambda: b_is_reviewed(model))
        await asyncio.to_thread(project.gitteam, "task", "cancel", "a")
    await run
    assert team.board.get("a").status in ("parked", "cancelled")
    assert project.git("show", "main:README.md") == "the user's\nb"


@pytest.mark.slow
async def test_the_holder_keeps_its_place_when_the_run_is_resumed(project, model):
    team = make_team(project)
    is_being_resolved = script_a_holder_and_a_waiter(project, model, team)
    resumed = []
    resolve = write("README.md", "the user's and a\n") + submit()
    model.on(coder_of("a"), resolve.once(lambda: resumed).after(1), repeat=True)
    model.on(coder_of("b"), write("README.md", "the user's and a\nb\n") + submit())
    run = asyncio.create_task(team.run())
    await until(is_being_resolved)
    add_task(team, "b")
    await until(lambda: b_is_reviewed(model))
    run.cancel()
    await asyncio.wait([run])

    resumed.append(True)
    assert (await make_team(project).run()).exit_code == 0
    events = read_events(project.paths.events)[0]
    assert [each.task_id for each in events if isinstance(each, ChangeReturned)] == ["a", "b"]
