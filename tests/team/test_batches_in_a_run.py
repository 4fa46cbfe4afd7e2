"""What the board, `verify`, `undo` and the views make of a batch."""

import asyncio

import pytest

from gitteam.events import CIStarted, ReviewFinished
from gitteam.gate.ci import CI
from gitteam.gate.landers.local import LocalLander
from gitteam.team.state.landed_runs import last_landed_run
from gitteam.team.submissions.delivery import Delivery
from gitteam.team.user.verify import verify
from tests.support.team import add_easy_task, landed_files, make_team, until

pytestmark = pytest.mark.slow


@pytest.fixture
def team(project, model, monkeypatch):
    """Four tasks. CI waits until all have SHIP, so one goes alone and three share a run."""
    team = make_team(project, ci_batch=4, ci_parallel=1, teammates=4)
    for task_id in "abcd":
        add_easy_task(team, model, task_id)
    run_candidate = CI.run_candidate

    async def after_all_reviews(*args):
        await until(lambda: sum(isinstance(event, ReviewFinished) for event in events) == 4)
        return await run_candidate(*args)

    monkeypatch.setattr(CI, "run_candidate", after_all_reviews)
    events = team.seen = []
    with team.events.listening(events.append):
        yield team


async def test_a_batch_that_landed_as_its_run_ended_is_completed_verified_and_undone(
    project, team, monkeypatch
):
    async def stop_at_the_batch(delivery, group, landing):
        if len(landed_files(project)) == 4:
            run.cancel()
            await asyncio.Event().wait()
        await complete(delivery, group, landing)

    complete = Delivery.complete
    with monkeypatch.context() as patch:
        patch.setattr(Delivery, "complete", stop_at_the_batch)
        patch.setattr(
            "gitteam.team.run.gate_jobs.GateJobs.after_cancel", lambda *_: asyncio.sleep(0)
        )
        run = asyncio.create_task(team.run())
        await asyncio.wait([run])
    assert sum(task.status == "in_review" for task in team.board.tasks().values()) >= 3
    commits = project.git("rev-list", "--reverse", "main~4..main").split()

    assert (await team.run()).exit_code == 0

    assert project.git("rev-parse", "main") == commits[-1]
    assert [len(e.batch) for e in team.seen if isinstance(e, CIStarted) and e.task_id] == [0, 3]
    assert [each.commit for each in last_landed_run(project.paths, team.board).commits] == commits
    assert project.gitteam("verify").stdout.count("tested only as part of a batch") == 2
    assert not any(each.mismatch for each in verify(project.paths.repo, "main~"))
    project.git("reset", "--hard", "main~")
    assert [bool(each.mismatch) for each in verify(project.paths.repo, "main")] == [1, 1, 0]


async def test_a_killed_runs_batch_that_arrives_late_does_not_land_twice(
    project, team, monkeypatch
):
    async def land_late(lander, landing):
        if late:
            await land(lander, late[0])
        elif landed_files(project):
            late.append(landing)
            run.cancel()
            raise OSError("The push is still under way.")
        return await land(lander, landing)

    land, late = LocalLander.land, []
    monkeypatch.setattr(LocalLander, "land", land_late)
    run = asyncio.create_task(team.run())
    await asyncio.wait([run])
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z")

    assert (await team.run()).exit_code == 0

    assert project.git("rev-parse", "main") == late[0].commit
    landed = {task.landing.commit for task in team.board.tasks().values()}
    assert landed == set(project.git("rev-list", "main~4..main").split())
