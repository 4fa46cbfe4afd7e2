import asyncio
import shutil
from dataclasses import replace

import pytest

from gitteam.board.sharing.remote import Remote
from gitteam.board.task import Landing
from gitteam.demo.script import call, reviewer, ship
from gitteam.events import EventLog
from gitteam.gate.base import Failed, Landed, TargetMoved
from gitteam.gate.landers.push import PushLander
from gitteam.git.objects import commit_tree
from tests.support.project import GITTEAM, need
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    submit,
    write,
)


@pytest.fixture
def notices():
    return []


@pytest.fixture
def lander(project, origin, notices):
    events = EventLog()
    with events.listening(lambda event: notices.append(event.text)):
        yield PushLander(project.paths, "main", Remote(project.paths, "origin"), events)


def candidate(project, parent, files=None):
    project.git("switch", "-q", "--detach", parent)
    commit = project.commit(files or {"new.txt": "new"})
    tree = project.git("rev-parse", "HEAD^{tree}")
    project.git("switch", "-q", "main")
    proof = {"ci_command": "true", "ci_outcome": "green", "verdict": "SHIP"}
    return Landing(commit=commit, tree=tree, parent=parent, target="main", submission="", **proof)


async def test_only_the_landed_commit_is_pushed(project, origin, lander, notices, git_hook):
    git_hook(project.root / ".git", "pre-push", "touch ran")
    project.git("config", "push.followTags", "true")
    project.git("tag", "-am", "Private", "v1")
    unpushed = project.commit({"private.txt": "mine"})
    landing = candidate(project, await lander.tip())
    assert not await lander.contains(landing.commit)

    assert await lander.land(landing) == Landed(landing)

    assert await lander.contains(landing.commit)
    assert origin.git("show-ref") == f"{landing.commit} refs/heads/main"
    assert project.git("rev-parse", "main") == unpushed
    assert project.git("status", "--short") == ""
    assert "1 commit that the team will neither see nor push" in notices[0]
    assert "pre-push" in notices[1]


@pytest.mark.parametrize("move", ["push", "rewind"])
async def test_a_target_that_moves_during_the_push_stands(
    project, origin, lander, clone, monkeypatch, move
):
    other = clone()
    other.commit({"doomed.txt": "x"})
    other.git("push", "-q")
    landing = candidate(project, await lander.tip())
    other.commit({"theirs.txt": "x"}) if move == "push" else other.git("reset", "--hard", "HEAD~")
    advance = Remote.push
    monkeypatch.setattr(Remote, "push", lambda *a: other.git("push", "-qf") or advance(*a))

    assert await lander.land(landing) == TargetMoved()
    assert await lander.tip() == origin.git("rev-parse", "main") == other.git("rev-parse", "main")


async def test_a_push_that_arrived_counts_once(project, origin, lander, git_hook):
    # The remote takes the commit, and then the connection breaks.
    script = '[ "$1" != committed ] || kill -9 $PPID'
    git_hook(origin.root, "reference-transaction", script)
    first = candidate(project, await lander.tip())
    assert await lander.land(first) == Landed(first)

    later = project.repo.git.with_env(GIT_COMMITTER_DATE="2001-01-01T00:00:00")
    again = commit_tree(later, first.tree, "Change files\n", first.parent)
    assert await lander.land(replace(first, commit=again)) == Landed(first)


async def test_work_goes_on_through_an_outage_and_landing_names_it(project, origin, lander):
    tip = await lander.tip()
    shutil.rmtree(origin.root)
    assert await lander.tip() == tip
    result = await lander.land(candidate(project, tip))
    assert isinstance(result, Failed) and "Cannot fetch from origin" in result.text


async def test_a_target_that_the_remote_lacks_is_created(project, origin):
    project.git("branch", "mai")
    lander = PushLander(project.paths, "mai", Remote(project.paths, "origin"), EventLog())
    landing = candidate(project, await lander.tip())
    assert await lander.land(landing) == Landed(landing)
    assert origin.git("rev-parse", "mai") == landing.commit


async def test_lfs_files_are_uploaded_with_the_commit(project, origin, lander, notices, clone):
    need(shutil.which("git-lfs"), "git-lfs")
    project.git("lfs", "install")
    project.git("remote", "set-url", "origin", origin.root.as_uri())
    files = {".gitattributes": "*.bin filter=lfs -text\n", "big.bin": b"large"}
    landing = candidate(project, await lander.tip(), files)
    assert await lander.land(landing) == Landed(landing)
    assert (clone().root / "big.bin").read_bytes() == b"large"
    assert notices == []


async def test_when_someone_pushes_first_the_candidate_is_tested_again(
    project, origin, clone, model
):
    other, team = clone(), make_team(project, land="push", ci="test ! -e a.txt -o ! -e theirs")
    add_task(team, "a")

    def push_first(_):
        other.commit({"theirs": "breaks a.txt"})
        other.git("push", "-q")
        return ship()

    move = {"command": "mv a.txt b.txt"}
    model.on(coder_of("a"), write("a.txt") + submit(), call("Bash", **move), submit())
    model.on(reviewer(), push_first, ship())

    assert (await team.run()).exit_code == 0
    assert landed_files(origin) == {"theirs", "b.txt"}
    assert origin.git("rev-parse", "main~") == other.git("rev-parse", "main")


async def test_a_rejected_push_keeps_the_work_and_says_why(project, origin, model, git_hook):
    hook = git_hook(origin.root, "pre-receive", "echo main is frozen; exit 1")
    team = make_team(project, land="push")
    add_easy_task(team, model, "a")

    [left] = (await team.run()).remaining
    assert "main is frozen" in left.why and 'land = "pr"' in left.why
    assert landed_files(project, project.paths.task_branch("a")) == {"a.txt"}

    hook.unlink()
    team.board.apply("a", "retry", by="user")
    assert (await team.run()).exit_code == 0
    assert landed_files(origin) == {"a.txt"}
    assert len(model.requests) == 2


async def test_two_clones_work_one_board_and_land_each_task_once(project, origin, clone, model):
    team, names = make_team(project), "abcd"
    for name in names:
        add_easy_task(team, model, name)
    sides = [project, clone()]
    for side in sides:
        side.configure(ci="true", setup="", land="push", teammates=1)
        side.gitteam("sync")

    runs = [
        await asyncio.create_subprocess_exec(*GITTEAM, "run", "--yes", cwd=side.root)
        for side in sides
    ]
    # The first to finish may see a task that the other still has.
    assert sorted([await run.wait() for run in runs]) in ([0, 0], [0, 1], [1, 1])

    trailers = origin.git("log", "--format=%(trailers:key=Gitteam-Task,valueonly)", "main")
    assert sorted(trailers.split()) == list(names)
    assert [len(requests_of(model, coder_of(name))) for name in names] == [1] * len(names)
    team.board.sync("origin")
    assert {task.status for task in team.board.tasks().values()} == {"completed"}


async def test_a_damaged_branch_of_another_task_stops_no_landing(project, lander):
    tip = project.git("rev-parse", "main")
    landing = candidate(project, tip)
    project.write({".git/refs/heads/gitteam/default/task/a": "1" * len(tip) + "\n"})

    assert await lander.land(landing) == Landed(landing)
