"""Tests the app and the steering commands against real runs with the scripted model."""

import asyncio
import os
import shlex
import shutil
import signal
import subprocess
import threading
from contextlib import asynccontextmanager

import pytest

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.demo.script import call, lead, reviewer, say, ship, teammate
from gitteam.team.state.run_info import active_run
from tests.support.app_driver import open_app
from tests.support.project import GITTEAM, need
from tests.support.team import add_task, coder_of, landed_files, make_team, submit, until, write


@pytest.fixture
def detached(project):
    """End the run that the app starts, if a failed test leaves it behind."""
    project.configure(ci="test ! -e broken", setup="")
    yield
    if (run := active_run(project.paths)) and run.pid:
        os.kill(run.pid, signal.SIGTERM)


@asynccontextmanager
async def running(team, **options):
    run = asyncio.create_task(team.run(attended=True, stay=True, **options))
    try:
        await until(lambda: run.done() or ((info := active_run(team.paths)) and not info.starting))
        yield run
    finally:
        run.cancel()
        await asyncio.wait([run])


async def test_a_whole_job_is_a_conversation_that_outlives_the_app(project, model, detached):
    model.on(
        lead(),
        call("TaskCreate", id="a", title="Add a file", body="body-of-a."),
        say("One task will do."),
        call("TaskUpdate", id="a", title="Add a short file"),
        say("It is short now."),
        say("All done."),
    )
    model.on(coder_of("a"), call("AskHuman", question="Which name?"), write("a.txt") + submit())
    model.on(coder_of("a"), say("Because you asked."))
    model.on(reviewer(), ship())
    project.write({"gitteam.py": "raise SystemExit('the checkout was imported')"})
    async with open_app(project) as driver:
        await driver.sees("Type a goal")
        await driver.enter("--help me add a file")
        await driver.sees("1 task for your approval", "test ! -e broken", "roughly $", "plan >")
        await driver.enter("make it short")
        await driver.sees("It is short now.", "plan >")
        await driver.enter("y")
        await driver.sees("! a asks")
        await driver.press("ctrl+q", "l")
    assert active_run(project.paths).goal == "--help me add a file"
    async with open_app(project) as driver:
        await driver.press("down")
        await driver.sees("Which name?", "answer a >")
        await driver.enter("a.txt, please")
        await driver.press("escape")
        await driver.sees("landed on main", "All done.")
        await driver.enter("@coder-1 why that name?")
        await driver.sees("coder-1 → you", "Because you asked.")
        await driver.press("ctrl+q", "s")
        await until(lambda: driver.app.return_value)
    assert active_run(project.paths) is None
    assert landed_files(project) == {"a.txt"}
    assert any("a.txt, please" in request.last_message for request in model.requests)


async def test_a_run_that_cannot_start_says_why_and_gives_the_goal_back(project, detached):
    project.configure(ci="echo it-is-broken; false", setup="")
    async with open_app(project, (140, 40)) as driver:
        await driver.enter("add a file")
        await driver.sees("The run could not go on", "--fix-ci", "goal > add a file")


async def test_a_held_change_is_read_rejected_and_then_approved_in_the_app(project, model):
    team = make_team(project, approve="all")
    add_task(team, "a")
    model.on(
        coder_of("a"), write("a.txt", "first\n") + submit(), write("a.txt", "next\n") + submit()
    )
    model.on(reviewer(), ship(), repeat=True)
    async with running(team), open_app(project) as driver:
        await driver.sees("! a is held")
        await driver.press("down", "tab")
        await driver.sees("+first", "decide a >")
        await driver.enter("use another word")
        await driver.sees("+next", "decide a >")
        assert landed_files(project) == set()
        await driver.enter("y")
        await until(lambda: team.board.get("a").finished)
    assert project.git("show", "main:a.txt") == "next"


async def test_a_plan_that_the_person_edited_runs_as_edited(project, model):
    team = make_team(project)
    team.board.add(Task(id="a", title="Add a file", approved=False), by="lead")
    model.on(teammate("Add a short file"), write("a.txt") + submit())
    model.on(reviewer(), ship())
    async with running(team, approve=False), open_app(project) as driver:
        await driver.sees("for your approval")
        team.board.apply("a", "edit", by="user", title="Add a short file")
        await driver.sees("a  Add a short file")
        await until(lambda: team.paths.events.read_text().count("PlanProposed") == 2)
        await driver.enter("y")
        await driver.sees("COMPLETED")
    assert landed_files(project) == {"a.txt"}


async def test_each_command_has_taken_effect_when_it_returns(project, model):
    team = make_team(project, teammates=1)
    add_task(team, "a")
    never = threading.Event()
    model.on(coder_of("a"), write("a.txt"), submit().once(never), repeat=True)

    async def gitteam(*args):
        return await asyncio.to_thread(project.json, *args)

    async def after(*args):
        assert (await gitteam(*args))["ok"]
        return await gitteam("status")

    async with running(team) as run:
        await until(lambda: len(model.requests) == 2)
        assert (await after("budget", "$7.50"))["run"]["budget_usd"] == 7.5
        await gitteam("interrupt", "coder-1", "-v is enough")
        await until(lambda: "-v is enough" in model.requests[-1].last_message)
        assert (await after("pause"))["state"] == "paused"
        assert "coder-2" in [member["name"] for member in (await after("hire"))["members"]]
        assert (await after("shutdown", "coder-1", "--force"))["tasks"][0]["status"] == "pending"
        await gitteam("assign", "a", "coder-2")
        await gitteam("resume")
        await until(lambda: team.board.get("a").owner == "coder-2")
        assert (await after("stop"))["state"] == "ended"
        await run
    never.set()
    assert project.git("show", "gitteam/default/task/a:a.txt") == "done"


async def test_in_a_real_terminal_the_app_opens_edits_a_task_and_leaves(project, tmp_path):
    need(shutil.which("tmux"), "tmux")
    add_task(make_team(project), "a")

    def tmux(*args):
        command = ["tmux", "-u", "-S", "socket", *args]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    async def sees(text):
        await until(lambda: text in tmux("capture-pane", "-p"), 60)

    editor = shlex.quote("perl -pi -e 's/Task a/Edited/'")
    app = f"EDITOR={editor} {shlex.join(GITTEAM)}; echo left with $?; cat"
    tmux("new-session", "-d", "-x", "80", "-y", "24", "-c", project.root, app)
    try:
        await sees("a Task a")
        tmux("send-keys", "/edit nope", "Enter")
        await sees("`nope`")
        tmux("send-keys", "C-u")
        await sees("What should the team build?")
        tmux("send-keys", "/edit a", "Enter")
        await sees("a Edited")
        tmux("send-keys", "C-c")
        await sees("left with 0")
    finally:
        tmux("kill-server")
    assert Board(project.paths).get("a").title == "Edited"
