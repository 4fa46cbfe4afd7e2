"""In a large repository, worktrees are reused where a small one would get new ones."""

import asyncio
import threading

import pytest

from gitteam.demo.script import call, fix_first, ship
from gitteam.events import ChangeLanded, events_of_type
from gitteam.workspace.files.slots import Slots
from tests.support import team as teams
from tests.support.workspaces import ci, sh, task, under

pytestmark = under("bubblewrap")


@pytest.fixture(autouse=True)
def every_repository_is_large(monkeypatch, project):
    monkeypatch.setattr("gitteam.workspace.files.size.LARGE_INDEX_BYTES", 1)
    project.commit({".gitignore": "*.local\nbuild/\n"})


async def test_ci_waits_in_order_for_a_worktree_and_then_gets_a_new_one(open_pool, project):
    pool, order = await open_pool(), []
    first = await pool.open(ci(project))

    async def run_ci(name):
        workspace = await pool.open(ci(project))
        order.append(name)
        await workspace.close()

    second = asyncio.create_task(run_ci("second"))
    await asyncio.sleep(0.1)
    await first.close()
    await asyncio.gather(run_ci("third"), second)
    assert (order, Slots(project.paths).count("ci")) == (["second", "third"], 1)

    await pool.open(ci(project))
    await pool.open(ci(project))
    assert Slots(project.paths).count("ci") == 2


async def test_a_worktree_with_work_that_no_commit_holds_is_not_given_up(open_pool, project):
    workspace = await (await open_pool()).open(task(project))
    steps = {
        "mkdir build; echo 1 > build/out.o; echo 1 > new.txt": True,
        "echo 1 > notes.local": False,
        "rm notes.local; git stash -uq": False,
        "git stash pop -q": True,
    }
    for command, expected in steps.items():
        await sh(workspace, command)
        assert await workspace.is_worth_giving_up() == expected, command
    await workspace.write("build/by_hand.txt", b"1")
    assert not await workspace.is_worth_giving_up()


@pytest.mark.slow
async def test_tasks_in_the_gate_share_worktrees_and_come_back_to_their_work(
    project, model, sandbox
):
    team = teams.make_team(project, teammates=2, sandbox=sandbox)
    for name in "abcd":
        teams.add_task(team, name)
        model.on(teams.coder_of(name), teams.write(f"{name}.txt") + teams.submit())
    model.on(teams.coder_of("a"), call("Bash", command="cp a.txt again.txt") + teams.submit())
    all_submitted = threading.Event()
    model.on(teams.reviewer_of("a"), fix_first("a.txt", "done").once(all_submitted), ship())
    for name in "bcd":
        model.on(teams.reviewer_of(name), ship().once(all_submitted))

    running = asyncio.create_task(team.run())
    await teams.until(lambda: {t.status for t in team.board.tasks().values()} == {"in_review"})
    assert Slots(project.paths).count("task") == 2
    all_submitted.set()
    await running

    landed = {change.task_id: change for change in events_of_type(team.paths.events, ChangeLanded)}
    files_of_a = project.git("show", "--name-only", "--format=", landed["a"].commit)
    assert (set(landed), files_of_a.split()) == (set("abcd"), ["a.txt", "again.txt"])
    assert "Another task used your worktree" in str(
        teams.requests_of(model, teams.coder_of("a"))[-1].body
    )
    assert project.git("branch", "--list", "*/task/*") == ""
