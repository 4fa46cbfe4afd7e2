"""What a run says and records is true, also when the machine fails."""

import asyncio
import errno
import os
import socket
import subprocess

import pytest

from gitteam.cli.approval import ApprovalScreen
from gitteam.demo.script import call, lead, reviewer, say, ship
from gitteam.errors import Refused
from gitteam.events import Notice, RunFinished, read_events
from gitteam.team.run.dispatch import Dispatcher
from gitteam.workspace.history import WorktreeHistory
from gitteam.workspace.pool import Pool
from tests.support.project import GITTEAM
from tests.support.script import using
from tests.support.team import add_task, coder_of, make_team, requests_of, submit, until, write


def events_of(project, kind):
    return [event for event in read_events(project.paths.events)[0] if isinstance(event, kind)]


def is_parked(team, task_id):
    return team.board.get(task_id).status == "parked"


def failing(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture
def team(project):
    team = make_team(project, sandbox="none", budget_usd=0.5)
    add_task(team, "a")
    return team


async def test_work_that_could_not_be_saved_is_named_by_its_folder(
    project, model, team, monkeypatch
):
    model.on(coder_of("a"), write("precious"), submit())
    monkeypatch.setattr(WorktreeHistory, "save", failing(errno.EMFILE))

    (remaining,) = (await team.run()).remaining

    (file,) = project.paths.workspaces.glob("*/tree/precious")
    assert f"It is in {file.parent}." in remaining.why
    assert "is saved" not in remaining.why
    assert "fault on this machine" in remaining.why
    assert (remaining.task.rounds, len(model.requests)) == (0, 2)


async def test_a_locked_branch_parks_the_task_and_is_not_handed_to_the_model(project, model, team):
    def lock_the_branch(_):
        lock = project.root / ".git/refs/heads/gitteam/default/task/a.lock"
        lock.parent.mkdir(exist_ok=True)
        lock.touch()
        return submit()

    model.on(coder_of("a"), write("a"), lock_the_branch)

    (remaining,) = (await team.run()).remaining

    assert remaining.why.startswith("A fault on this machine")
    assert "task/a.lock" in remaining.why


async def test_a_stopped_run_names_the_branch_that_holds_the_work(project, model, team):
    def stop(_):
        team.steering.stop()
        return call("Bash", command="sleep 500")

    model.on(coder_of("a"), write("precious"), stop)

    (remaining,) = (await team.run()).remaining

    assert "Its work so far is saved on gitteam/default/task/a." in remaining.why
    assert project.git("show", "gitteam/default/task/a:precious") == "done"


def test_a_crash_is_recorded_as_a_crash(project, model, team):
    project.configure(ci="true", sandbox="none")
    plant = f"import {Dispatcher.__module__} as d; d.Dispatcher.reap = lambda _: {{}}['field']"
    script = f"{plant}; from gitteam.cli.main import main; main()"

    run = subprocess.run([GITTEAM[0], "-c", script, "run", "--yes"], cwd=project.root)

    status = project.json("status")
    assert (run.returncode, status["run"]["exit_code"], status["state"]) == (1, 1, "crashed")
    log = project.gitteam("log").stdout
    assert "gitteam crashed: KeyError: 'field'" in log
    assert "interrupted" not in log


async def test_an_error_while_the_run_closes_is_recorded_with_its_exit_code(
    project, model, team, monkeypatch
):
    team.board.apply("a", "cancel", by="user")
    monkeypatch.setattr(Pool, "close", failing(errno.EIO))

    with pytest.raises(Refused, match="Input/output error") as raised:
        await team.run()

    assert [end.exit_code for end in events_of(project, RunFinished)] == [raised.value.exit_code]


async def test_a_run_whose_screen_fails_is_not_recorded_as_interrupted(project, team, monkeypatch):
    monkeypatch.setattr(ApprovalScreen, "_show_plan", failing(errno.EMFILE))

    with pytest.raises(Refused, match="Too many open files"):
        await ApprovalScreen(team).during(team.run(approve=False, attended=True))

    assert [end.exit_code for end in events_of(project, RunFinished)] == [1]


async def test_a_higher_budget_retries_only_what_money_parked(project, model, team):
    add_task(team, "b")
    give_up = using(call("GiveUp", reason="It cannot be done."), output_tokens=100_000)
    model.on(coder_of("a"), give_up.once(lambda: requests_of(model, coder_of("b"))))
    model.on(coder_of("b"), write("b").once(lambda: is_parked(team, "a")), submit())
    model.on(reviewer(), ship())
    model.on(lead(), say("The person must decide."))

    run = asyncio.create_task(team.run(attended=True))
    await until(lambda: is_parked(team, "b"))
    team.steering.set_budget(50)
    result = await run

    assert [task.id for task in result.completed] == ["b"]
    assert (team.board.get("a").status, team.board.get("a").attempt) == ("parked", 1)
    assert "Task a is parked" in requests_of(model, lead())[0].text


async def test_a_higher_budget_retries_a_change_whose_review_had_no_money(model, team):
    model.on(coder_of("a"), using(write("a") + submit(), output_tokens=100_000))
    model.on(reviewer(), ship())

    run = asyncio.create_task(team.run(attended=True))
    await until(lambda: is_parked(team, "a"))
    team.steering.set_budget(50)

    assert (await run).exit_code == 0


async def test_a_model_call_without_file_descriptors_is_not_retried_or_blamed_on_the_model(
    team, monkeypatch
):
    monkeypatch.setattr(socket.socket, "connect", failing(errno.EMFILE))

    (remaining,) = (await team.run()).remaining

    assert remaining.why.startswith("A fault on this machine stopped the work: [Errno 24]")
    assert not [n for n in events_of(team, Notice) if "Trying again" in n.text]
