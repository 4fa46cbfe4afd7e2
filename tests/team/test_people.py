"""A person's own work through the gate, and the tools for trust."""

import asyncio
import json
import os

import pytest

from gitteam.api import Held, Landed, Returned, Team
from gitteam.board.draft import Draft
from gitteam.demo.script import fix_first, reviewer, ship
from gitteam.errors import GitteamError
from gitteam.team.state.run_info import RunInfo, only_run
from tests.support.project import Project
from tests.support.team import add_easy_task, add_task, landed_files, make_team, until


def test_a_branch_comes_back_with_findings_and_then_lands_squashed(project, model):
    project.configure(ci="true")
    project.git("switch", "-q", "-c", "feature/x")
    project.commit({"x": "bad\n"}, "Add x\n\nFixes #4")
    model.on(reviewer(), fix_first("x", "bad", "It is bad."), ship())

    assert "It is bad." in project.gitteam("submit", expect=1).stdout
    assert {task["status"] for task in project.json("task", "list")} == {"cancelled"}

    mine = project.commit({"x": "good\n"}, "Mend x")
    outcome = project.json("submit")

    assert outcome["commit"] == project.git("rev-parse", "main")
    assert project.git("log", "-1", "--format=%B", "main").startswith("Add x\n\nFixes #4\n\nMend x")
    assert project.git("rev-parse", "HEAD") == mine
    assert "It is bad." in model.requests[-1].first_message
    assert [task["status"] for task in project.json("task", "list")] == ["completed"]


async def test_a_started_task_lands_from_its_worktree_while_a_run_is_active(project, model):
    project.configure(ci="test ! -e broken")
    team = Team(project.root)
    add_task(team, "a")
    model.on(reviewer("body-of-a."), ship(), repeat=True)
    mine = Project(team.start_task("a", "me"))
    mine.write({"a": "", "broken": "", ".gitteam/config.toml": 'ci = "true"\n'})

    with only_run(team.paths):
        task, outcome = await Team(mine.root).submit()
        assert (type(outcome), outcome.cause, task.status) == (Returned, "ci", "in_progress")

        mine.write({"broken": None, ".gitteam/config.toml": None})
        task, outcome = await Team(mine.root).submit()

    assert (type(outcome), task.status, task.owner) == (Landed, "completed", "me")
    assert landed_files(project) == {"a"}
    assert mine.git("status", "--porcelain") == "?? a"


async def test_a_persons_change_to_a_protected_path_waits_for_approval_too(project, model):
    project.git("switch", "-q", "-c", "mine")
    project.commit({".claude/settings.json": "{}"})
    model.on(reviewer(), ship())
    team = make_team(project)

    task, outcome = await team.submit()
    assert isinstance(outcome, Held)
    team.steering.decide(task.id, True)

    assert isinstance((await team.submit())[1], Landed)


@pytest.mark.parametrize(("branch", "complaint"), [(None, "nothing that"), ("nope", "no branch")])
async def test_submitting_nothing_is_refused(project, branch, complaint):
    with pytest.raises(GitteamError, match=complaint):
        await make_team(project).submit(branch)


async def test_a_revert_goes_through_the_gate(project, model):
    team = make_team(project, ci="test ! -e b.txt || test -e a.txt")
    add_easy_task(team, model, "a")
    add_easy_task(team, model, "b", after=["a"])
    add_easy_task(team, model, "c", after=["b"])
    await team.run()
    model.on(reviewer(), ship(), repeat=True)

    assert (await team.revert("a"))[1].cause == "ci"
    assert isinstance((await team.revert("b"))[1], Landed)

    assert landed_files(project) == {"a.txt", "c.txt"}
    assert project.git("log", "-1", "--format=%s") == 'Revert "Add b"'


async def test_verify_shows_the_proof_and_catches_a_changed_or_forged_commit(project, model):
    team = make_team(project)
    add_easy_task(team, model, "a")
    await team.run()

    tree = project.git("rev-parse", "main^{tree}")
    assert f"tree {tree[:12]}, `test ! -e broken` green, SHIP" in project.gitteam("verify").stdout

    project.write({"a.txt": "changed"})
    project.git("commit", "-qa", "--amend", "--no-edit")
    project.commit({"b": ""}, "Add b\n\nGitteam-Task: b")
    forged, changed = project.json("verify", "main~2..main", expect=1)
    assert "no board" in forged["mismatch"]
    assert "but CI tested" in changed["mismatch"]


async def test_clean_removes_only_its_own_and_only_when_nobody_works(project, model, tmp_path):
    team = make_team(project)
    add_easy_task(team, model, "a")
    await team.run()
    add_task(team, "mine")
    mine = team.start_task("mine", "me")
    project.git("worktree", "add", "-q", str(tmp_path / "foreign"))
    old, *recent = team.paths.ci_logs.iterdir()
    os.utime(old, (0, 0))

    with only_run(team.paths):
        RunInfo().begin(team.paths)
        assert "at work" in project.gitteam("clean", expect=1).stderr
    assert "and 1 CI log." in project.gitteam("clean").stdout

    assert not list(team.paths.workspaces.glob("*/tree"))
    assert (mine / "README.md").exists()
    assert (tmp_path / "foreign/README.md").exists()
    assert list(team.paths.ci_logs.iterdir()) == recent


def test_doctor_gives_each_problem_its_fix(project):
    project.configure(ci="true")
    assert all(check["ok"] for check in project.json("doctor"))

    project.configure(ci="echo it broke; false")
    project.write({".claude/agents/bad.md": "no front matter"})
    result = project.gitteam("doctor", "--json", env={"ANTHROPIC_API_KEY": ""}, expect=2)

    failed = {check["name"]: check for check in json.loads(result.stdout) if not check["ok"]}
    assert set(failed) == {"roles", "credentials", "ci"}
    assert all(check["fix"] for check in failed.values())
    assert "it broke" in failed["ci"]["text"]


async def test_an_interrupted_submit_leaves_no_task_for_a_run_to_take(project, model, monkeypatch):
    project.git("switch", "-q", "-c", "feature")
    project.commit({"x": ""})
    team, loop, add = make_team(project), asyncio.get_running_loop(), Draft.add

    def interrupt_and_add(*arguments):
        loop.call_soon_threadsafe(submitting.cancel)
        return add(*arguments)

    monkeypatch.setattr(Draft, "add", interrupt_and_add)
    submitting = asyncio.create_task(team.submit())
    await asyncio.wait([submitting])

    assert submitting.cancelled()
    await until(lambda: [task.status for task in team.board.tasks().values()] == ["in_review"], 20)
