"""Every command here is bounded: without a cap it would end by itself, having used little."""

import asyncio
import os
import subprocess
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from gitteam.config import Config, parse_config, parse_size
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.gate.ci import CI, WorkspaceRunner
from gitteam.sandbox.caps import limits
from gitteam.sandbox.caps.memory import shares_of
from gitteam.sandbox.kernel.sandbox import Kernel
from gitteam.workspace.cleanup import remove_idle_workspaces
from tests.support.project import need
from tests.support.workspaces import attempt, ci, is_running, sh, sleeper, task, under, until

# It holds about 130 MB for 20 seconds.
HOG = """awk 'BEGIN { s = "x"; for (i = 0; i < 27; i++) s = s s; system("sleep 20") }'"""
MEMORY = "its cap of 64 MiB of memory"
DISK = "its cap of 8 MiB of new files"
FILL = "head -c 100000000 /dev/zero"
BIG = "head -c 30000000 /dev/zero"


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """Workspaces go on a tmpfs of 64 MiB."""
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m,nr_inodes=16k", "tmpfs", folder]
    need(subprocess.run(mount, capture_output=True).returncode == 0, "root, to mount a tmpfs")
    monkeypatch.setenv("GITTEAM_HOME", str(folder))
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def assert_stopped(result, reason, key):
    assert reason in result.output and f"`{key}`" in result.output, result
    assert not (result.ok or result.killed or result.timed_out)


async def test_a_command_over_the_memory_cap_is_killed(open_pool, project):
    workspace = await (await open_pool(max_memory="64m")).open(task(project))
    assert_stopped(await attempt(workspace, HOG), MEMORY, "max_memory")
    assert await sh(workspace, "echo usable") == "usable"


@under("bubblewrap", "kernel")
async def test_only_the_background_command_that_is_to_blame_is_killed(open_pool, project):
    workspace, server = await (await open_pool(max_memory="64m")).open(task(project)), sleeper()
    await sh(workspace, f"{server} &")
    await sh(workspace, f"(until [ -e go ]; do sleep .1; done; {HOG} & echo $! >pid) &")
    wait = "touch go; until [ -s pid ] && ! kill -0 $(cat pid); do sleep .1; done"
    assert f"{MEMORY}. gitteam killed `awk`" in await sh(workspace, wait)
    assert is_running(server)
    assert await sh(workspace, "true") == ""


@under("bubblewrap", "kernel")
async def test_memory_that_processes_share_counts_once(open_pool, project):
    workspace = await (await open_pool(max_memory="128m")).open(task(project))
    forks = "import os, time; data = b'x' * (40 << 20); [os.fork() for _ in 'abc']; time.sleep(1)"
    assert await sh(workspace, f'python3 -c "{forks}"') == ""


@under("bubblewrap", "kernel")
async def test_workers_that_have_just_ended_hold_no_memory(open_pool, project):
    workspace = await (await open_pool(max_memory="128m")).open(task(project))
    workers = """
import os, time
data, deadline = b'x' * (60 << 20), time.monotonic() + 2
while time.monotonic() < deadline:
    for _ in range(12):
        if not os.fork():
            time.sleep(0.02)
            os._exit(0)
    time.sleep(0.03)
    for _ in range(12):
        os.wait()
"""
    assert await sh(workspace, f'python3 -c "{workers}"') == ""


def test_a_process_that_ends_while_others_are_measured_has_no_share():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as worker:

        def pids():
            yield worker.pid
            worker.communicate()
            yield os.getpid()

        assert list(shares_of(pids())) == [os.getpid()]


@pytest.mark.parametrize(
    ("sandbox", "folder"),
    [
        ("bubblewrap", "/tmp"),
        ("bubblewrap", "/dev/shm"),
        ("kernel", "/dev/shm"),
        ("docker", "/tmp"),
    ],
)
async def test_files_in_memory_count_and_are_freed(open_pool, project, folder):
    workspace = await (await open_pool(max_memory="64m")).open(task(project))
    result = await attempt(workspace, f"for n in 1 2 3; do {BIG} >{folder}/big$n; done; sleep 20")
    assert_stopped(result, MEMORY, "max_memory")
    assert await sh(workspace, f"test ! -e {folder}/big1") == ""


@under("bubblewrap", "docker")
async def test_services_are_up_again_for_the_command_after_a_cap(open_pool, project):
    pool = await open_pool(max_memory="64m", services=("test ! -e stop && busybox httpd -p 8000",))
    workspace, fetch = await pool.open(task(project)), "busybox wget -qO- 127.0.0.1:8000/README.md"
    fill = f"for n in 1 2 3; do {BIG} >/tmp/big$n; done; sleep 20"
    assert (await workspace.prepare()).ok
    assert_stopped(await attempt(workspace, fill), MEMORY, "max_memory")
    assert await asyncio.gather(sh(workspace, fetch), sh(workspace, fetch)) == ["# Sample"] * 2
    await attempt(workspace, f"touch stop; {fill}")
    assert "The service `test ! -e stop" in await sh(workspace, "true")
    assert await sh(workspace, "true") == ""


@under("bubblewrap")
async def test_changes_to_an_overlay_count_as_memory(open_pool, project):
    project.commit({"package.json": "{}", ".gitignore": "node_modules\n"})
    (project.root / "node_modules/left").mkdir(parents=True)
    workspace = await (await open_pool(max_memory="64m", setup="")).open(task(project))
    if "overlay" not in await sh(workspace, "stat -f -c %T node_modules || :"):
        return  # Before bubblewrap 0.11 the folder is a copy, and counts as disk space.
    result = await attempt(workspace, f"for n in 1 2 3; do {BIG} >node_modules/$n; done; sleep 20")
    assert_stopped(result, MEMORY, "max_memory")


@under("kernel")
async def test_a_file_in_a_shared_dev_shm_counts_as_memory(open_pool, project, monkeypatch):
    find, file = Kernel.find, Path("/dev/shm", uuid.uuid4().hex)
    monkeypatch.setattr(Kernel, "find", lambda: replace(find(), has_namespaces=False))
    workspace = await (await open_pool(max_memory="64m")).open(task(project))
    try:
        result = await attempt(workspace, f"({BIG}; {BIG}; {BIG}; sleep 20) >{file}")
        assert_stopped(result, MEMORY, "max_memory")
        assert not file.exists()
    finally:
        file.unlink(missing_ok=True)


async def test_too_many_processes_are_killed(open_pool, project):
    workspace, child = await (await open_pool(max_processes=30)).open(task(project)), sleeper()
    result = await attempt(workspace, f"for n in $(seq 50); do {child} & done")
    assert_stopped(result, "its cap of 30 processes and threads", "max_processes")
    await until(lambda: not is_running(child))
    assert await sh(workspace, "echo usable") == "usable"


@pytest.mark.parametrize(
    ("sandbox", "fill"),
    [
        *((name, f"{FILL} >junk") for name in ("bubblewrap", "kernel", "docker", "none")),
        ("bubblewrap", "mkdir junk; cd junk; seq 5000 | xargs touch; sleep 20"),
        ("kernel", "mkdir junk; for n in $(seq 30); do head -c 1M /dev/zero >junk/$n; done"),
    ],
)
async def test_what_goes_over_the_disk_cap_is_not_saved_and_can_be_deleted(
    small_disk, open_pool, project, fill
):
    pool = await open_pool(max_disk="8m")
    workspace = await pool.open(task(project))
    result = await attempt(workspace, f"echo work >work.txt; {fill}")
    assert_stopped(result, DISK, "max_disk")
    assert "The largest: junk (" in result.output

    objects = project.git("count-objects")
    assert "junk" in (await workspace.snapshot("Too much")).problems[0]
    await workspace.head_and_current_tree()
    await workspace.close()
    assert any("disk cap" in each.kept_because for each in remove_idle_workspaces(project.paths))
    assert project.git("count-objects") == objects

    workspace = await pool.open(task(project))
    assert await sh(workspace, "echo more >>work.txt") == ""
    assert await sh(workspace, "rm -r junk") == ""
    snapshot = await workspace.snapshot("Just the work")
    assert (snapshot.changed, snapshot.problems) == (("work.txt",), ())


@under("kernel")
@pytest.mark.parametrize(
    "fill",
    [
        "fallocate -l 60M junk",
        "exec 3>a 4>b; rm a b; head -c 7M /dev/zero >&3; head -c 7M /dev/zero >&4; sleep 20",
        "head -c 7M /dev/zero >~/a; head -c 7M /dev/zero >~/b",
    ],
)
async def test_other_ways_to_fill_the_disk(small_disk, open_pool, project, fill):
    workspace = await (await open_pool(max_disk="8m")).open(task(project))
    assert_stopped(await attempt(workspace, fill), DISK, "max_disk")


@under("bubblewrap")
async def test_the_default_leaves_room_and_blames_only_the_writer(small_disk, open_pool, project):
    pool = await open_pool()
    writer, other = await pool.open(task(project)), await pool.open(task(project, "b"))
    waiting = attempt(other, "echo work >work; until [ -e done ]; do sleep .1; done")
    waiting = asyncio.create_task(waiting)
    await until(lambda: any(small_disk.rglob("work")))
    assert_stopped(await attempt(writer, f"{FILL} >junk"), "new files", "max_disk")
    assert limits.free_space(small_disk) > 16 << 20
    await other.write("done", b"")
    assert (await waiting).ok and (await waiting).output == ""


@under("bubblewrap")
@pytest.mark.parametrize("stage", ["ci", "setup"])
async def test_ci_over_a_cap_is_red_once_and_leaves_nothing(small_disk, open_pool, project, stage):
    settings = {"ci": "true", "max_disk": "8m", stage: f"{FILL} >~/junk; true"}
    config, commit = Config(**settings), project.git("rev-parse", "HEAD")
    runner = WorkspaceRunner(config, await open_pool(**settings))
    run = await CI(project.paths, config, runner, EventLog()).run(commit, "tree")
    assert (run.outcome, run.stage) == ("red", stage)
    assert DISK in run.report and DISK in run.log.read_text()
    assert len(os.listdir(project.paths.ci_logs)) == 1
    assert not any(small_disk.rglob("junk"))


@under("bubblewrap")
async def test_a_sandbox_without_processes_is_not_polled(open_pool, project):
    workspace = await (await open_pool()).open(ci(project))
    await sh(workspace, "sleep .3 &")
    (polling,) = (each for each in asyncio.all_tasks() if "Watch._poll" in repr(each))
    await until(polling.done)
    assert polling.exception() is None


def test_the_defaults_follow_a_container_s_limits(tmp_path, monkeypatch):
    for folder in (tmp_path, tmp_path / "memory", tmp_path / "pids"):
        folder.mkdir(exist_ok=True)
        (folder / "memory.max").write_text(f"{512 << 20}\n")
        (folder / "pids.max").write_text("600\n")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    caps = limits.find_caps(Config())
    assert (caps.memory, caps.processes) == (256 << 20, 300)


def test_sizes():
    assert {parse_size(each) for each in ("1.5g", "1536M", "1.5 GiB", "1536mb")} == {1536 << 20}
    for value in ('"lots"', '"0"', "4", '"-1g"', '"1e9"'):
        with pytest.raises(GitteamError, match="`max_disk` cannot be") as raised:
            parse_config(f"max_disk = {value}".encode(), "config.toml")
        assert '"4g"' in raised.value.fix
