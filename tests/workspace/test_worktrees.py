import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from gitteam.errors import Refused
from gitteam.workspace.base import WorkspaceLost
from gitteam.workspace.cleanup import remove_idle_workspaces
from gitteam.workspace.files.worktree import Worktree
from tests.support.project import Project, need
from tests.support.workspaces import attempt, ci, is_running, sh, sleeper, task, under, until

BRANCH = "gitteam/default/task/a"
EVERY_SANDBOX = under("bubblewrap", "kernel", "none")
KILLED_RUN = """
import asyncio, sys
from gitteam.config import Config
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.secrets import Secrets
from gitteam.workspace.base import Lease
from gitteam.agent.wiring import open_workspaces

async def main(sandbox, command):
    paths = TeamPaths(Repo.discover())
    pool = await open_workspaces(paths, Config(sandbox=sandbox), Secrets())
    commit = commit_of(paths.repo.git, "HEAD")
    workspace = await pool.open(Lease(purpose="task", commit=commit, branch=paths.task_branch("a")))
    await workspace.run(command, timeout=200)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def sandbox():
    return "bubblewrap"


@pytest.fixture
async def pool(open_pool, project):
    project.commit({".gitignore": "*.log\n", "a.txt": "one\n", "dir/b.txt": "b\n"})
    return await open_pool()


async def kill_a_run(project, sandbox, work):
    daemon, child = sleeper(), sleeper()
    command = f"{work}; (setsid {daemon} &); {child}; true"
    with subprocess.Popen(
        [sys.executable, "-c", KILLED_RUN, sandbox, command], cwd=project.root
    ) as run:
        try:
            await until(lambda: is_running(daemon) and is_running(child))
        finally:
            run.send_signal(signal.SIGKILL)
    await until(lambda: not is_running(daemon) and not is_running(child))


def slots(project):
    return sorted(path.name for path in project.paths.workspaces.iterdir())


@EVERY_SANDBOX
async def test_a_killed_run_leaves_no_process_and_its_work_is_resumed(pool, project, sandbox):
    await kill_a_run(project, sandbox, "echo draft > new.txt; echo kept > run.log")
    other = await pool.open(task(project, "b"))
    assert await other.glob("new.txt") == []
    workspace = await pool.open(task(project))
    assert await workspace.read("run.log") == b"kept\n"
    assert (await workspace.snapshot("Go on")).changed == ("new.txt",)


async def test_clean_saves_a_killed_runs_work_and_spares_what_is_in_use(pool, project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("mine")
    await kill_a_run(project, "bubblewrap", f"echo draft > new.txt; ln -s {tmp_path}/outside out")
    live = await pool.open(ci(project))
    (project.paths.workspaces / "99").mkdir()
    cleaned = remove_idle_workspaces(project.paths)
    assert [each.saved_to for each in cleaned if each.saved_to] == [BRANCH]
    assert slots(project) == [await sh(live, "echo $GITTEAM_SLOT"), "99"]
    project.git("gc", "-q", "--prune=now")
    assert project.git("show", f"{BRANCH}:new.txt") == "draft"
    assert (tmp_path / "outside/file").read_text() == "mine"


async def test_work_is_on_its_branch_before_the_worktree_serves_another_task(pool, project):
    workspace = await pool.open(task(project))
    await sh(workspace, "echo two > a.txt; rm -r dir; echo new > dir; chmod +x dir; touch x.log")
    await workspace.close()
    other = await pool.open(task(project, "b"))
    assert await sh(other, "echo $GITTEAM_SLOT; git status --short --ignored") == "1"
    assert await other.read("dir/b.txt") == b"b\n"
    resumed = await pool.open(task(project))
    assert await sh(resumed, "cat a.txt dir; test -x dir") == "two\nnew"
    assert (await resumed.snapshot("Same")).changed == ("a.txt", "dir", "dir/b.txt")
    with pytest.raises(WorkspaceLost):
        await workspace.write("a.txt", b"too late")


async def test_a_snapshot_with_nothing_new_gives_the_same_commit(pool, project):
    workspace = await pool.open(task(project))
    assert (await workspace.snapshot("Nothing")).commit == project.git("rev-parse", "HEAD")
    await workspace.write("a.txt", b"two\n")
    first = await workspace.snapshot("Two")
    await sh(workspace, "touch a.txt")
    assert await workspace.snapshot("Again") == first
    await workspace.close()
    project.commit({"later.txt": "The target moved on."})
    assert await (await pool.open(task(project))).snapshot("Resumed") == first


async def test_odd_file_names_are_saved(pool, project):
    workspace = await pool.open(task(project))
    await sh(workspace, r"touch -- -rf ':(glob)*' $'new\nline' $'latin\xe9' 'a b'; mkfifo pipe")
    changed = (await workspace.snapshot("Odd")).changed
    assert set(changed) == {"-rf", ":(glob)*", "new\nline", os.fsdecode(b"latin\xe9"), "a b"}


async def test_a_folder_swapped_for_a_link_brings_in_no_file_from_outside(pool, project, tmp_path):
    (tmp_path / "b.txt").write_text("of the user's")
    workspace = await pool.open(task(project))
    await sh(workspace, f"rm -r dir; ln -s {tmp_path} dir")
    await workspace.snapshot("Link")
    assert project.git("ls-tree", BRANCH, "dir").startswith("120000")
    await workspace.close()
    await pool.open(task(project, "b"))
    assert (tmp_path / "b.txt").read_text() == "of the user's"


async def test_nothing_runs_in_the_sandbox_while_git_reads_its_files(pool, project, monkeypatch):
    workspace = await pool.open(task(project))
    await sh(
        workspace, "(while :; do echo >> ticks.log; done &); until [ -s ticks.log ]; do :; done"
    )
    (ticks,) = project.paths.workspaces.glob("*/tree/ticks.log")
    sizes, stage = [], Worktree.stage

    def watched(*arguments):
        for _ in range(5):
            result = stage(*arguments)
            sizes.append(ticks.stat().st_size)
        return result

    monkeypatch.setattr(Worktree, "stage", watched)
    await workspace.snapshot("Nothing")
    assert len(set(sizes)) == 1
    await until(lambda: ticks.stat().st_size > sizes[0])


async def test_ci_sees_nothing_that_a_teammate_or_an_earlier_run_left(pool, project):
    workspace = await pool.open(task(project))
    await sh(workspace, "touch needed.log")
    await workspace.close()
    for _ in range(2):
        run = await pool.open(ci(project))
        assert await sh(run, "echo *; cat a.txt") == "README.md a.txt dir\none"
        await sh(run, "echo two > a.txt; touch ci.log new; mkdir -p ro/x; chmod a-w ro")
        await run.close()


@EVERY_SANDBOX
async def test_nothing_that_an_agent_wrote_runs_on_the_host(open_pool, project, tmp_path):
    project.git("config", "core.hooksPath", ".husky")
    project.git("config", "filter.tidy.clean", "./tidy.sh")
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n"
    workspace = await (await open_pool()).open(task(project))
    for name in (".husky/post-index-change", ".husky/reference-transaction", "tidy.sh"):
        await workspace.write(name, script.encode())
    await workspace.write(".gitattributes", b"* filter=tidy\n")
    await sh(
        workspace,
        "chmod +x .husky/* tidy.sh && git init -q lib && cd lib && echo work > file"
        " && git add . && git commit -qm x && echo more >> file && git init -q deep && touch deep/x"
        " && cp ../tidy.sh . && git config core.fsmonitor ./tidy.sh",
    )
    snapshot = await workspace.snapshot("Nested")
    assert snapshot.problems == (
        "lib is a nested git repository: remove lib/.git.",
        "lib/deep is a nested git repository: remove lib/deep/.git.",
    )
    await workspace.merge(project.commit({"later": ""}))
    await workspace.close()
    assert not (tmp_path / "ran").exists()
    assert project.git("show", f"{BRANCH}:lib/file") == "work\nmore"
    assert project.git("ls-tree", "-r", "--name-only", BRANCH, "lib/deep") == "lib/deep/x"


async def test_a_repository_nested_in_a_tracked_folder_is_not_left_for_the_next_task(pool, project):
    workspace = await pool.open(task(project))
    await sh(workspace, "git init -q dir; echo x > dir/b.txt")
    assert (await workspace.snapshot("Nested")).problems
    await workspace.close()
    await sh(await pool.open(task(project, "b")), "test ! -e dir/.git")


@EVERY_SANDBOX
async def test_git_shows_history_and_changes_and_nothing_of_the_users(pool, project):
    project.git("tag", "v1")
    project.git("remote", "add", "origin", "https://me:hunter2@example.invalid/x")
    project.write({"a.txt": "stashed\n"})
    project.git("stash")
    config = (project.root / ".git/config").read_bytes()
    workspace = await pool.open(task(project))
    await workspace.write("a.txt", b"two\n")
    assert await sh(workspace, "git status --short; git describe --tags") == "M a.txt\nv1"
    await workspace.snapshot("Say two")
    assert await sh(workspace, "git status -s; git log -1 --format=%s") == "Say two"
    assert await sh(workspace, "git diff --name-only main") == "a.txt"
    assert "hunter2" not in await sh(workspace, "git config -l; git stash list")
    await attempt(workspace, "git stash pop; git config user.name x; git branch -f main; rm .git")
    assert (project.root / ".git/config").read_bytes() == config
    assert project.git("stash", "list").startswith("stash@{0}")
    assert project.git("rev-parse", "main") == project.git("rev-parse", "v1")


async def test_a_merge_leaves_markers_that_block_the_snapshot_until_resolved(pool, project):
    workspace = await pool.open(task(project))
    await workspace.write("a.txt", b"mine\n")
    tip = project.commit({"a.txt": "theirs\n", "c.txt": "c\n"})
    assert await workspace.merge(tip) == ["a.txt"]
    assert (await workspace.read("a.txt")).startswith(b"<<<<<<< yours")
    assert await workspace.merge(tip) == ["a.txt"]
    assert (await workspace.snapshot("Too soon")).problems == ("a.txt has conflict markers.",)
    await workspace.write("a.txt", b"both\n")
    assert await workspace.merge(tip) == []
    snapshot = await workspace.snapshot("Resolved")
    assert (snapshot.changed, snapshot.problems) == (("a.txt",), ())
    assert project.git("merge-base", snapshot.commit, tip) == tip


async def test_a_merge_cut_short_does_not_undo_the_targets_changes(pool, project, monkeypatch):
    workspace = await pool.open(task(project))
    await workspace.write("a.txt", b"mine\n")
    tip = project.commit({"c.txt": "c\n"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Worktree, "check_out", lambda *_: 1 / 0)
        await workspace.merge(tip)
    await workspace.close()
    resumed = await pool.open(task(project))
    assert (await resumed.snapshot("Go on")).changed == ("a.txt",)
    assert await resumed.read("c.txt") == b"c\n"


async def test_a_person_can_check_out_a_live_tasks_branch_and_add_to_it(pool, project):
    workspace = await pool.open(task(project))
    await workspace.write("one", b"1")
    await workspace.snapshot("One")
    project.git("switch", "-q", BRANCH)
    project.commit({"theirs": "2"})
    await workspace.write("three", b"3")
    with pytest.raises(Refused, match="is checked out"):
        await workspace.snapshot("Three")
    assert project.git("status", "--short") == ""
    project.git("switch", "-q", "main")
    assert (await workspace.snapshot("Three")).changed == ("one", "theirs", "three")
    assert await workspace.read("theirs") == b"2"


async def test_two_pools_never_work_on_one_branch(pool, open_pool, project):
    await pool.open(task(project))
    with pytest.raises(Refused, match="Another gitteam"):
        await (await open_pool()).open(task(project))


async def test_a_cancelled_open_frees_its_worktree(pool, project):
    opening = asyncio.create_task(pool.open(task(project)))
    await asyncio.sleep(0)
    opening.cancel()
    await asyncio.wait([opening])
    assert await (await pool.open(task(project))).read("a.txt") == b"one\n"


async def test_sixteen_start_at_once_while_the_user_commits(pool, project):
    async def work(lease):
        workspace = await pool.open(lease)
        await sh(workspace, "echo $GITTEAM_SLOT > slot")
        await workspace.close()

    leases = [task(project, str(number)) for number in range(16)]
    commits = asyncio.to_thread(lambda: [project.commit({"n": str(n)}) for n in range(10)])
    await asyncio.gather(commits, *map(work, leases))
    assert all(project.git("show", f"{lease.branch}:slot").isdigit() for lease in leases)
    assert len(project.git("worktree", "list").splitlines()) == 1


async def test_a_spare_is_ready_for_the_next_task_and_worktrees_are_reused(pool, project):
    previous = await pool.open(task(project, "first"))
    for number in range(5):
        current = await pool.open(task(project, str(number)))
        await previous.close()
        previous = current
    await pool.close()
    assert 2 <= len(slots(project)) <= 3


async def test_a_spare_follows_the_target_and_misses_no_edit(pool, project):
    await pool.open(task(project, "first"))
    project.commit({"a.txt": "new\n", "dir/b.txt": None})

    second = await pool.open(task(project, "second"))
    assert await sh(second, "echo $GITTEAM_SLOT; cat a.txt; ls dir 2>&-; true") == "2\nnew"
    await second.write("a.txt", b"NEW\n")

    assert (await second.snapshot("Shout")).changed == ("a.txt",)


@pytest.mark.parametrize(
    "kind", ["sha256", "shallow", "linked", "alternates", "sparse", "no identity"]
)
async def test_an_odd_repository_works(open_pool, tmp_path, kind, home):
    options = ["--object-format=sha256"] if kind == "sha256" else []
    project = Project.create(tmp_path / "é first", {"a": "1", "d/b": "2"}, options)
    project.commit({"a": "2"})
    elsewhere = tmp_path / "é second"
    if command := {
        "shallow": ("clone", "--depth=1", f"file://{project.root}"),
        "alternates": ("clone", "--shared", "."),
        "sparse": ("clone", "--sparse", "."),
        "linked": ("worktree", "add", "--detach"),
    }.get(kind):
        project.git(*command, str(elsewhere))
        project = Project(elsewhere)
    if kind == "no identity":
        (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    workspace = await (await open_pool(project)).open(task(project))
    assert await sh(workspace, "echo 3 >> d/b; git log >/dev/null && git status -s") == "M d/b"
    assert (await workspace.snapshot("Three")).changed == ("d/b",)
    assert project.git("status", "--short") == ""


async def test_submodules_are_present_and_edits_to_them_are_saved_but_refused(
    open_pool, project, tmp_path
):
    without = project.git("rev-parse", "HEAD")
    library = Project.create(tmp_path / "library", {"lib.txt": "lib"})
    project.git(
        "-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "vendor/lib"
    )
    project.git("commit", "-qm", "Add the library")
    pool = await open_pool()
    workspace = await pool.open(task(project))
    assert await sh(workspace, "cat vendor/lib/lib.txt; git status -s") == "lib"
    assert await workspace.glob("*.txt") == ["vendor/lib/lib.txt"]
    assert (await workspace.snapshot("Nothing")).problems == ()
    await workspace.write("vendor/lib/new.txt", b"edit")
    (problem,) = (await workspace.snapshot("Edit")).problems
    assert problem.startswith("vendor/lib is a submodule")
    assert project.git("-C", "vendor/lib", "show", f"{BRANCH}:new.txt") == "edit"
    await workspace.close()
    earlier = await pool.open(task(project, "b", commit=without))
    assert (await earlier.snapshot("Nothing")).changed == ()


async def test_lfs_files_are_present_and_are_saved_as_pointers(open_pool, project):
    need(shutil.which("git-lfs"), "git-lfs")
    project.git("lfs", "install", "--local", "--skip-repo")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "large"})
    for hook in (project.root / ".git/hooks").iterdir():
        hook.unlink()
    workspace = await (await open_pool()).open(task(project))
    assert await sh(workspace, "cat a.bin; echo larger > b.bin") == "large"
    assert (await workspace.snapshot("Add b")).changed == ("b.bin",)
    assert project.git("show", f"{BRANCH}:b.bin").startswith("version https://git-lfs")
    assert not list((project.root / ".git/hooks").iterdir())


async def test_an_lfsconfig_from_an_agent_sends_the_hosts_git_nowhere(open_pool, project):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        settings = f"[lfs]\nurl = http://127.0.0.1:{server.getsockname()[1]}\n"
        project.commit(
            {".gitattributes": "*.bin filter=lfs\n", ".lfsconfig": settings, "a.bin": pointer}
        )
        need(shutil.which("git-lfs"), "git-lfs")
        project.git("lfs", "install", "--local", "--skip-repo")
        workspace = await (await open_pool()).open(ci(project))
        assert await workspace.read("a.bin") == pointer.encode()
        with pytest.raises(BlockingIOError):
            server.accept()


@EVERY_SANDBOX
async def test_a_sandbox_cancelled_while_it_starts_is_waited_for(pool, project, monkeypatch):
    started, create = [], asyncio.create_subprocess_exec

    async def then_cancel(*argv, **options):
        started.append(await create(*argv, **options))
        running.cancel()
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", then_cancel)
    running = asyncio.create_task(sh(await pool.open(ci(project)), "true"))
    await asyncio.wait([running])
    assert running.cancelled() and started[0].returncode is not None


@under("kernel")
async def test_a_command_that_kills_its_supervisor_leaves_nothing_and_the_next_one_runs(
    pool, project
):
    workspace, daemon = await pool.open(task(project)), sleeper()
    await sh(workspace, f"setsid {daemon} &")
    await until(lambda: is_running(daemon))
    assert (await attempt(workspace, "kill -9 $PPID; sleep 200")).killed
    await until(lambda: not is_running(daemon))
    assert await sh(workspace, "echo again") == "again"
