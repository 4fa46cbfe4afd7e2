"""`gitteam undo` takes a whole run back out through the gate."""

import asyncio
import threading

import pytest

from gitteam.demo.script import call, lead, reviewer, say, ship
from gitteam.errors import Refused
from gitteam.gate.base import Landed
from gitteam.team.state.saved_work import unsaved_worktrees
from gitteam.team.submissions.delivery import Delivery
from gitteam.ui.app.interpreter import TypedCommands
from tests.support.app_driver import open_app
from tests.support.pull_fixtures import merge
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    until,
    write,
)
from tests.support.terminal_driver import Terminal

UNDO_REVIEWER = reviewer("Undo the last run")
BOTH_OR_NEITHER = "test ! -e b.txt || test -e a.txt"


async def undo(project):
    team = make_team(project)
    return (await team.undo(await team.plan_undo()))[1]


@pytest.mark.slow
async def test_a_resumed_run_is_undone_as_a_whole_and_the_users_commits_stay(project, model):
    team, go_on = make_team(project, ci=BOTH_OR_NEITHER), threading.Event()
    add_easy_task(team, model, "earlier")
    await team.run()
    add_easy_task(team, model, "a")
    add_task(team, "b", after=["a"])
    model.on(coder_of("b"), submit().once(go_on), write("b.txt") + submit())
    model.on(reviewer_of("b"), ship())
    model.on(UNDO_REVIEWER, ship())
    run = asyncio.create_task(team.run())
    await until(lambda: requests_of(model, coder_of("b")))
    with pytest.raises(Refused, match="still working on b"):
        await undo(project)
    run.cancel()
    await asyncio.gather(run, return_exceptions=True)
    go_on.set()
    project.commit({"between.txt": ""})
    await team.run()
    await team.run()
    before = project.commit({"later.txt": ""})

    assert "--yes" in project.gitteam("undo", expect=2).stderr
    assert project.git("rev-parse", "main") == before
    assert "Landed on main" in project.gitteam("undo", "--yes").stdout

    assert landed_files(project) == {"earlier.txt", "between.txt", "later.txt"}
    assert project.git("rev-parse", "main^") == before
    assert "The person ordered" in requests_of(model, UNDO_REVIEWER)[0].first_message
    assert "already undone" in project.gitteam("undo", "--yes").stdout
    assert project.git("rev-parse", "main^") == before


async def test_a_goal_that_a_second_run_finished_is_undone_as_a_whole(project, model):
    team = make_team(project)
    add_easy_task(team, model, "earlier")
    await team.run()
    a, b = (call("TaskCreate", id=name, title=name, body=f"body-of-{name}.") for name in "ab")
    model.on(lead(), a + b, say("Planned."), say("It needs paint."))
    model.on(coder_of("a"), write("a.txt") + submit())
    model.on(coder_of("b"), call("GiveUp", reason="No paint."), write("b.txt") + submit())
    model.on(reviewer(), ship(), repeat=True)
    assert (await team.run("Paint it")).exit_code == 1
    TypedCommands(team.paths).retry("b")
    assert (await team.run()).exit_code == 0

    assert isinstance(await undo(project), Landed)
    assert landed_files(project) == {"earlier.txt"}
    assert project.git("log", "-1", "--format=%s") == 'Revert "Paint it"'


async def test_a_conflict_changes_nothing_and_a_reverted_task_is_skipped(project, model):
    team = make_team(project)
    add_easy_task(team, model, "a")
    add_easy_task(team, model, "b", after=["a"])
    await team.run()
    project.commit({"b.txt": "mine\n"})

    with pytest.raises(Refused, match=r"(?s)conflicts with later commits in b\.txt.*git revert"):
        await undo(project)

    project.git("reset", "-q", "--hard", "HEAD^")
    project.git("revert", "--no-edit", "HEAD")
    project.commit({"b.txt": "mine\n"})
    model.on(UNDO_REVIEWER, ship())
    assert isinstance(await undo(project), Landed)
    assert landed_files(project) == {"b.txt"}


async def test_an_undo_that_died_as_it_landed_is_completed_by_the_next(project, model, monkeypatch):
    team = make_team(project)
    add_easy_task(team, model, "a")
    await team.run()
    model.on(UNDO_REVIEWER, ship())
    with monkeypatch.context() as patched:
        patched.delattr(Delivery, "complete")
        with pytest.raises(AttributeError):
            await undo(project)

    assert not (await team.plan_undo()).commits
    assert not landed_files(project)
    assert {task.status for task in team.board.tasks().values()} == {"completed"}


@pytest.mark.slow
def test_a_waiting_run_is_undone_from_its_terminal_and_does_not_redo_it(project, model):
    plan = call("TaskCreate", id="a", title="Task a", body="body-of-a.")
    model.on(lead(), plan, say("Planned."), say("The goal is met."))
    ask = call("AskHuman", question="Like this?")
    model.on(coder_of("a"), write("a.txt", "draft\x1b[2J\n"), ask, submit())
    model.on(reviewer(), ship(), ship())
    terminal = Terminal(project)
    try:
        terminal.start("run", "add a", "--approve", "--stay", "--ci", "true")
        terminal.answer("Like this?", "/diff")
        terminal.answer("+draft\\x1b[2J", "yes")
        terminal.until(lambda: len(requests_of(model, lead())) == 3)
        terminal.answer("1 of 1 done", "/undo")
        terminal.sees("1 commit to undo")
        assert landed_files(project) == {"a.txt"}
        terminal.type("/undo yes\n")
        terminal.answer("Landed on main as", "/stop")
        terminal.ends_with(0)
    finally:
        terminal.shell.close(force=True)

    assert not landed_files(project)
    assert len(requests_of(model, lead())) == 3


@pytest.mark.slow
async def test_a_paused_run_with_a_change_in_review_can_be_undone(project, model):
    team, go_on = make_team(project), threading.Event()
    add_easy_task(team, model, "a")
    add_task(team, "b", after=["a"])
    model.on(coder_of("b"), write("b.txt") + submit())
    model.on(reviewer_of("b"), call("Read", file_path="b.txt").once(go_on))
    model.on(UNDO_REVIEWER, ship())
    run = asyncio.create_task(team.run())
    await until(lambda: requests_of(model, reviewer_of("b")))
    await asyncio.to_thread(TypedCommands(project.paths).pause)
    go_on.set()

    assert isinstance(await asyncio.wait_for(undo(project), 60), Landed)

    team.steering.stop()
    await run
    assert not landed_files(project)


@pytest.mark.slow
@pytest.mark.parametrize("land", ["push", "pr"])
async def test_a_run_is_undone_where_it_landed(project, model, github, land):
    team, local = make_team(project, land=land), project.git("rev-parse", "main")
    add_easy_task(team, model, "a")
    model.on(UNDO_REVIEWER, ship())
    await team.run()
    if land == "pr":
        merge(github, max(github.pulls))
    assert landed_files(github.bare) == {"a.txt"}

    assert project.json("undo", "--yes")["outcome"] == "landed"

    if land == "pr":
        merge(github, max(github.pulls))
    assert not landed_files(github.bare)
    assert project.git("rev-parse", "main") == local


@pytest.mark.slow
async def test_the_app_shows_work_as_it_grows_and_undoes_it(project, model):
    team, go_on = make_team(project), threading.Event()
    add_task(team, "a")
    model.on(coder_of("a"), write("a.txt", "first\n"), submit().once(go_on))
    model.on(reviewer(), ship(), ship())
    run = asyncio.create_task(team.run())
    await until(lambda: len(model.requests) == 2)
    async with open_app(project) as driver:
        await driver.select("a")
        await driver.press("tab")
        await driver.sees("+first")
        (tree,) = unsaved_worktrees(project.paths).values()
        (tree / "b.txt").write_text("second\n")
        await driver.sees("+second")
        go_on.set()
        await run
        await driver.enter("/undo")
        await driver.sees("1 commit to undo", "/undo yes")
        await driver.enter("/undo yes")
        await driver.sees("Landed on main as")
    assert not landed_files(project)
