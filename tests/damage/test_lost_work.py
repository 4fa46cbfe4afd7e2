"""Work that is only in a workspace is found again, or the task starts afresh and says why."""

import asyncio
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from gitteam.agent.base import ToolResult
from gitteam.agent.transcript import Transcript
from gitteam.demo.script import call, reviewer, ship
from gitteam.events import Notice, events_of_type
from gitteam.team.user.damage.search import check_for_damage, repair_damage
from gitteam.workspace.cleanup import remove_idle_workspaces
from gitteam.workspace.history import WorktreeHistory
from tests.release import state_files
from tests.support.damage import damage, every_way, object_file
from tests.support.project import Project, use_newer_git
from tests.support.team import (
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    submit,
    until,
    write,
)

BRANCH = "gitteam/default/task/a"
BOTH = {"models.py", "views.py"}


@pytest.fixture
def interrupt(project, model, monkeypatch):
    """Stop a run between the task's two files. Unless `saved`, it saves nothing, as when killed."""

    async def interrupt(saved=False):
        team = make_team(project, sandbox="none")
        add_task(team, "a")
        team.mailbox.send("user", "coder-1", "Use tabs.", task_id="a")
        pause = call("Bash", command=f"mkdir {project.root.parent}/begun && sleep 500")
        steps = [write("models.py"), pause, write("views.py") + submit()]
        model.on(coder_of("a"), *steps, submit(), by_turn=True)
        model.on(reviewer(), ship(), repeat=True)
        with monkeypatch.context() as patch:
            if not saved:
                patch.setattr(WorktreeHistory, "end", lambda *_, **__: None)
            run = asyncio.create_task(team.run())
            await until((project.root.parent / "begun").exists)
            run.cancel()
            await asyncio.wait([run])
        (file,) = project.paths.workspaces.glob("*/tree/models.py")
        return file.parents[1]

    return interrupt


async def finish(project):
    """Run to the end, and return the warning that the task started afresh, if it did."""
    result = await make_team(project, sandbox="none").run()
    assert (result.exit_code, landed_files(project)) == (0, BOTH), result
    notices = events_of_type(project.paths.events, Notice)
    return "".join(each.text for each in notices if "new conversation" in each.text)


async def test_the_repository_is_renamed(project, interrupt):
    await interrupt()
    moved = Project(project.root.rename(project.root.with_name("moved")))
    Project.create(project.root).paths.workspaces.mkdir(parents=True)

    assert await finish(moved) == ""


async def test_a_fresh_clone_at_the_same_path_gets_its_own_workspaces(project, model, interrupt):
    slot = await interrupt()
    shutil.rmtree(project.root)
    fresh = Project.create(project.root)
    team = make_team(fresh, sandbox="none")
    team.add_task("Another", "body-of-other.", id="a")
    model.on(coder_of("other"), write("other.txt") + submit())

    assert (await team.run()).exit_code == 0
    assert landed_files(fresh) == {"other.txt"}
    assert (slot / "tree/models.py").exists()


@pytest.mark.slow
async def test_a_copy_neither_shares_nor_takes_the_workspaces(project, interrupt):
    slot = await interrupt()
    copy = Project(project.root.with_name("copy"))
    subprocess.run(["cp", "-a", project.root, copy.root], check=True)

    assert str(slot) in await finish(copy)
    assert await finish(project) == ""


def test_workspaces_of_the_first_release_stay_with_their_clone(project):
    digest = hashlib.sha256(os.fsencode(project.root / ".git")).hexdigest()[:12]
    (project.paths.state / "transcripts").mkdir(parents=True)
    (project.paths.state / "transcripts/task-a-0.jsonl").touch()
    assert project.paths.workspaces.parent.name == digest

    moved = Project(project.root.rename(project.root.with_name("moved")))
    assert Project.create(project.root).paths.workspaces.parent.name != digest
    assert moved.paths.workspaces.parent.name == digest


@pytest.mark.parametrize("how", ["mv", "cp -a"])
def test_a_clone_of_the_first_release_is_moved_or_copied_before_the_upgrade(tmp_path, how):
    old, new, home = tmp_path / "old", tmp_path / "new", Path(os.environ["GITTEAM_HOME"])
    state_files.restore(Path(state_files.__file__).with_name("format_1"), old, home)
    subprocess.run([*how.split(), old, new], check=True)

    found = any(Project(new).paths.workspaces.glob("*/tree/unsaved.txt"))

    assert found == (how == "mv")


@every_way
@pytest.mark.parametrize("name", ["list", "owner"])
def test_the_link_between_clone_and_folder_is_rebuilt(project, name, way):
    folder = project.paths.workspaces.parent
    (project.paths.state / "transcripts").mkdir(parents=True)
    (project.paths.state / "transcripts/task-a-0.jsonl").touch()
    files = {"list": project.paths.shared / "data-folders.json", "owner": folder / "owner.json"}
    damage(files[name], way)

    assert project.paths.workspaces.parent == folder


async def test_the_data_home_changes(project, interrupt, monkeypatch, tmp_path):
    slot = await interrupt()
    monkeypatch.setenv("GITTEAM_HOME", str(tmp_path / "elsewhere"))

    assert await finish(project) == ""
    remove_idle_workspaces(project.paths)
    assert not slot.exists()


async def test_the_data_folder_is_deleted(project, model, interrupt):
    slot = await interrupt()
    shutil.rmtree(os.environ["GITTEAM_HOME"])

    assert f"{slot}/tree, which is gone" in await finish(project)
    assert {request.text.count("Use tabs.") for request in requests_of(model, coder_of("a"))} == {1}


async def test_a_file_that_the_teammate_wrote_is_deleted(project, interrupt):
    slot = await interrupt()
    (slot / "tree/models.py").unlink()

    assert f"{slot}/tree/models.py, which is gone" in await finish(project)


@pytest.mark.parametrize(
    ("command", "said"), [("rm -r tree/*", "emptied"), ("rm -r tree", "which is gone")]
)
async def test_the_files_are_deleted_and_then_the_user_cleans(project, interrupt, command, said):
    subprocess.run(command, shell=True, cwd=await interrupt(), check=True)
    remove_idle_workspaces(project.paths)

    assert said in await finish(project)
    assert project.git("show", "main:README.md") == "# Sample"


@pytest.mark.parametrize("way", ["emptied", "deleted"])
async def test_the_transcript_is_lost(project, model, interrupt, way):
    await interrupt()
    damage(project.paths.transcripts / "task-a-0.jsonl", way)

    assert "task-a-0.jsonl is empty or gone" in await finish(project)
    assert "Use tabs." in requests_of(model, coder_of("a"))[-1].text


def test_a_file_that_a_command_may_have_deleted_is_not_expected(tmp_path):
    transcript = Transcript(tmp_path / "transcript.jsonl")

    def calls(name, *, finished=True, **arguments):
        transcript.add_reply(
            [{"type": "tool_use", "id": "1", "name": name, "input": arguments}], ""
        )
        if finished:
            transcript.add_result("1", ToolResult(""))

    calls("Write", file_path="early.py")
    calls("Bash", command="make clean")
    calls("Write", file_path="kept.py")
    calls("Write", file_path="try/scratch.py")
    calls("Read", file_path="kept.py")
    calls("Bash", command="cd try && rm scratch.py && make test", finished=False)

    assert transcript.expected_files == ["kept.py"]


@pytest.mark.parametrize(
    ("name", "way"),
    [("state.json", "emptied"), ("index", "emptied"), ("tree/.git/index", "emptied")],
)
async def test_a_file_of_the_workspace_is_damaged(project, interrupt, name, way):
    damage(await interrupt() / name, way)

    assert await finish(project) == ""


@pytest.mark.parametrize(("name", "way"), [("state.json", "wrong shape"), ("index", "deleted")])
async def test_clean_saves_a_damaged_workspace(project, interrupt, name, way):
    project.commit({".gitignore": "README.md\n"})
    damage(await interrupt() / name, way)

    remove_idle_workspaces(project.paths)

    assert project.git("diff", "--name-only", "main", BRANCH) == "models.py"


@pytest.mark.slow
async def test_a_workspace_that_nothing_describes_is_kept_and_named(project, interrupt):
    slot = await interrupt()
    damage(slot / "state.json", "emptied")
    shutil.rmtree(project.paths.state / "workspaces")

    assert [each.folder for each in remove_idle_workspaces(project.paths) if each.kept_because]
    assert str(slot) in await finish(project)
    repair_damage(project.paths)
    assert list(slot.parent.glob("damaged-*/tree/models.py"))


@pytest.mark.parametrize("change", [("-D", BRANCH), ("-f", BRANCH, "main")])
async def test_the_branch_loses_the_saved_work(project, interrupt, change):
    await interrupt(saved=True)
    commit = project.git("rev-parse", BRANCH)
    project.git("branch", *change)

    assert commit in await finish(project)


@pytest.mark.slow
@pytest.mark.parametrize("part", ["ref", "", ":models.py"], ids=["ref", "commit", "blob"])
async def test_a_damaged_branch_parks_only_its_task(project, model, interrupt, part):
    await interrupt(saved=True)
    ref = project.root / ".git/refs/heads" / BRANCH
    damage(ref if part == "ref" else object_file(project, BRANCH + part), "emptied")
    team = make_team(project, sandbox="none")
    add_task(team, "b")
    model.on(coder_of("b"), write("views.py", "other\n") + submit())

    (remaining,) = (await team.run()).remaining
    assert (remaining.task.id, landed_files(project)) == ("a", {"views.py"})
    assert "doctor --repair" in remaining.why

    repair_damage(project.paths)
    check_for_damage(project.paths)
    project.git("reset", "-q", "--hard", "HEAD^")
    team.board.apply("a", "retry", by="user")
    assert bool(await finish(project)) == (part != "ref")


async def test_the_users_setting_does_not_make_an_index_look_damaged(
    project, interrupt, monkeypatch
):
    use_newer_git(monkeypatch)
    project.git("config", "index.skipHash", "true")
    await interrupt()

    check_for_damage(project.paths)
