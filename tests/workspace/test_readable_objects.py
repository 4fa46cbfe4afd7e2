"""A sandbox reads only the git objects that its refs and its own commits reach."""

import json
import os
import subprocess

import pytest

from gitteam.git import process
from gitteam.git.command import GitFailed
from gitteam.workspace.cleanup import remove_idle_workspaces
from gitteam.workspace.files import object_store
from tests.support.project import Project
from tests.support.workspaces import ci, confined, sh, task

SECRET = "dummy-hunter2"
DUMP = "git cat-file --batch-all-objects --batch | tr -d '\\0'"
CHECK = "git fsck --no-dangling --no-progress && git log --format=%s"


@pytest.fixture
def sandbox():
    return "bubblewrap"


@pytest.fixture
def packs_made(monkeypatch):
    made, start = [], process.start

    def counting(git, *args, **options):
        made.extend(args[:1] if args[0] == "pack-objects" else ())
        return start(git, *args, **options)

    monkeypatch.setattr(process, "start", counting)
    return made


async def in_new_run(open_pool, project, command):
    pool = await open_pool(project)
    output = await sh(await pool.open(ci(project)), command)
    await pool.close()
    return output


def layers(project):
    record = json.loads((project.paths.object_store / "layers.json").read_text())
    return [layer["name"] for layer in record["layers"]]


@confined
async def test_stashes_dropped_commits_and_staged_files_are_out_of_reach(open_pool, project):
    project.commit({".gitignore": ".env\n", "kept": "in the history"})
    project.commit({"dropped": f"{SECRET} 1"})
    project.git("reset", "--hard", "HEAD~")
    project.git("switch", "-c", "private")
    project.commit({"on a branch": f"{SECRET} 2"})
    project.git("switch", "main")
    project.write({".env": f"{SECRET} 3"})
    project.git("stash", "--all")
    project.git("repack", "-adk")
    project.write({"staged": f"{SECRET} 4"})
    project.git("add", "staged")
    pool = await open_pool()
    other = await pool.open(task(project, "other"))
    await other.write("unlanded", SECRET.encode())
    await other.snapshot("Another task's")
    await sh(other, "true")
    await other.close()
    workspace = await pool.open(task(project))
    # The Docker image has no git, so git on the host reads a copy of all that the sandbox sees.
    await sh(workspace, 'cp -RL "$(cat .git/objects/info/alternates)" ~/seen')
    await sh(workspace, f"! ls '{project.root}'/.git/objects/pack/*")
    env = {**os.environ, "GIT_OBJECT_DIRECTORY": str(workspace.home / "seen")}
    seen = subprocess.check_output(DUMP, shell=True, cwd=project.root, env=env)
    assert b"in the history" in seen and SECRET.encode() not in seen


async def test_what_the_user_drops_between_runs_leaves_the_store(open_pool, project):
    first = project.git("rev-parse", "HEAD")
    project.git("tag", "-am", f"{SECRET} in a tag", "v1")
    project.commit({"key": f"{SECRET} in a file"})
    assert (await in_new_run(open_pool, project, DUMP)).count(SECRET) == 2
    kept = layers(project)[0]
    project.git("tag", "-d", "v1")
    assert (await in_new_run(open_pool, project, DUMP)).count(SECRET) == 1
    assert layers(project) == [kept]
    project.git("reset", "--hard", first)
    assert SECRET not in await in_new_run(open_pool, project, f"{DUMP} && {CHECK}")


async def test_it_packs_once_for_a_command_and_never_without_one(open_pool, project, packs_made):
    await in_new_run(open_pool, project, "true")
    packs_made.clear()
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, "echo work > new")
    await workspace.snapshot("Saved")
    await workspace.merge(project.commit({"theirs": "landed"}))
    assert not packs_made
    assert await sh(workspace, "git show main:theirs HEAD:new") == "landedwork"
    await sh(workspace, CHECK)
    assert len(packs_made) == 1


async def test_a_commit_made_readable_lasts_as_long_as_the_task(open_pool, project):
    given, pruned = (project.git("commit-tree", "-m", text, "main^{tree}") for text in "ab")
    project.git("branch", "subagent", given)
    pool, read = await open_pool(), f"echo $GITTEAM_SLOT; git log --format=%s {given} 2>&-; :"
    workspace = await pool.open(task(project))
    for commit in (given, pruned):
        await workspace.make_readable(commit)
    await workspace.close()
    project.git("prune")
    for lease, expected in ((task(project), "1\na"), (task(project, "b"), "1")):
        workspace = await pool.open(lease)
        assert await sh(workspace, read) == expected
        await workspace.close()


async def test_a_program_that_keeps_running_reads_new_commits(open_pool, project):
    workspace = await (await open_pool()).open(task(project))
    program = await workspace.spawn(["sh", "-c", "read go; git show HEAD:new"])
    await workspace.write("new", b"work")
    await workspace.snapshot("Saved")
    program.stdin.write(b"\n")
    assert await program.stdout.read() == b"work"


async def test_the_store_is_only_a_cache(open_pool, project, monkeypatch):
    store, pack = project.paths.object_store, object_store.pack_reachable

    def fill_the_disk(*args, **options):
        pack(*args, **options)
        raise GitFailed("pack-objects", os.strerror(28))

    workspace = await (await open_pool()).open(task(project))
    with monkeypatch.context() as patch, pytest.raises(GitFailed, match="No space"):
        patch.setattr(object_store, "pack_reachable", fill_the_disk)
        await sh(workspace, CHECK)
    assert os.listdir(store) == ["layers.json"]
    history = await sh(workspace, CHECK)
    remove_idle_workspaces(project.paths)
    assert not store.exists() and await sh(workspace, CHECK) == history
    for pattern in ("nothing yet", "*/pack/*.pack", "layers.json"):
        for file in store.glob(pattern):
            file.unlink()
            file.write_text("cut short")
        assert await in_new_run(open_pool, project, CHECK) == history


async def test_it_survives_a_rewrite_and_a_prune_during_a_run(open_pool, project):
    project.commit({"a": "first"})
    pool = await open_pool()
    earlier = await pool.open(ci(project))
    await sh(earlier, "true")
    project.git("commit", "--amend", "-m", "Amended")
    assert "Change files" not in await sh(await pool.open(ci(project)), DUMP)
    project.git("commit", "--amend", "-m", "Amended again")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--prune=now")
    assert (await sh(await pool.open(ci(project)), CHECK)).startswith("Amended")
    assert await sh(earlier, "git show HEAD:a") == "first"


@pytest.mark.parametrize("option", ["--filter=blob:none", "--filter=tree:0", "--depth=1"])
async def test_a_clone_that_lacks_history_gets_what_it_fetches_later(
    open_pool, project, tmp_path, option
):
    project.commit({"d/a": "old"})
    project.commit({"d/a": "new"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", option, f"file://{project.root}", str(tmp_path / 'a:"clone'))
    clone = Project(tmp_path / 'a:"clone')
    assert await in_new_run(open_pool, clone, "git show HEAD:d/a") == "new"
    if option == "--depth=1":
        clone.git("fetch", "--unshallow")
    workspace = await (await open_pool(clone)).open(ci(clone, "HEAD~"))
    assert await sh(workspace, "git show HEAD:d/a") == "old"
