"""What every sandbox does. Commands here need only a POSIX shell and busybox's tools."""

import asyncio
import os

import pytest

from gitteam.workspace.base import Grants, PathRefused
from gitteam.workspace.running.long_output import OUTPUT_LIMIT
from tests.support.project import linux_only
from tests.support.workspaces import (
    attempt,
    ci,
    confined,
    is_running,
    sh,
    sleeper,
    task,
    until,
)


@pytest.fixture
async def workspace(open_pool, project):
    return await (await open_pool()).open(task(project))


async def test_commands_and_file_tools_share_the_files_that_a_snapshot_saves(workspace, project):
    await workspace.write("src/a.txt", b"one\n")
    assert await sh(workspace, "cat src/a.txt; echo two > b.txt; pwd") == f"one\n{workspace.root}"
    assert await workspace.read(f"{workspace.root}/b.txt") == b"two\n"
    snapshot = await workspace.snapshot("Add two files")
    assert snapshot.changed == ("b.txt", "src/a.txt")
    assert project.git("show", "gitteam/default/task/a:b.txt") == "two"
    assert project.git("status", "--porcelain", "--ignored") == ""


async def test_a_command_has_its_input_environment_streams_and_exit_code(workspace):
    result = await attempt(
        workspace, 'cat; echo "$X" >&2; exit 3', stdin=b"in", env={"X": "é"}, separate_stderr=True
    )
    assert (result.output, result.stderr, result.exit_code) == ("in", "é\n", 3)
    assert not result.killed
    assert await sh(workspace, "cat; echo no terminal to wait for") == "no terminal to wait for"


async def test_a_deadline_ends_the_command_and_its_children(workspace):
    child, detached = sleeper(), sleeper()
    await sh(workspace, "true")
    result = await workspace.run(f"echo begun; setsid {detached} & {child}; true", timeout=1)
    assert result.timed_out and not result.ok and not result.killed
    await until(lambda: not is_running(child) and not is_running(detached))
    assert await sh(workspace, "echo still usable") == "still usable"


async def test_cancelling_kills_the_command(workspace):
    child = sleeper()
    running = asyncio.create_task(attempt(workspace, f"{child}; true"))
    await until(lambda: is_running(child))
    running.cancel()
    await asyncio.wait([running])
    await until(lambda: not is_running(child))


async def test_a_background_process_holds_up_nothing_and_ends_with_the_workspace(workspace):
    daemon = sleeper()
    assert await sh(workspace, f"(setsid {daemon} &); echo done") == "done"
    await until(lambda: is_running(daemon))
    await workspace.snapshot("Nothing")
    assert is_running(daemon)
    await workspace.close()
    assert not is_running(daemon)


async def test_a_later_command_can_stop_what_an_earlier_one_started(workspace):
    server = sleeper()
    await sh(workspace, f"{server} & echo $! > pid")
    await sh(workspace, "kill $(cat pid)")
    await until(lambda: not is_running(server))


async def test_endless_output_keeps_its_start_and_end(workspace, tmp_path):
    log = tmp_path / "log"
    output = await sh(workspace, "echo first; yes | head -c 50000000; echo last", log=log)
    assert output.startswith("first") and output.endswith("last")
    assert len(output) < OUTPUT_LIMIT + 300
    assert OUTPUT_LIMIT < log.stat().st_size < 3_000_000


async def test_a_kill_from_outside_is_distinguished_from_a_failure(workspace):
    assert (await attempt(workspace, "kill -9 $$")).killed
    assert not (await attempt(workspace, "kill -SEGV $$")).killed


async def test_a_spawned_program_reads_stdin_and_writes_stdout(workspace):
    process = await workspace.spawn(["sh", "-c", 'read word; echo "got $word"; echo bye >&2'])
    process.stdin.write(b"hello\n")
    assert await process.stdout.readline() == b"got hello\n"
    result = await process.wait()
    await process.kill()
    assert result.ok and result.output == "bye\n"


async def test_only_granted_variables_are_passed_and_their_secrets_are_redacted(
    open_pool, project, monkeypatch, tmp_path
):
    monkeypatch.setenv("CLOUD_TOKEN", "never-granted-1234")
    monkeypatch.setenv("DB_PASSWORD", "granted-secret-5678")
    workspace = await (await open_pool(env=("DB_PASSWORD",))).open(task(project))
    output = await sh(workspace, "env", log=tmp_path / "log")
    assert "CLOUD_TOKEN" not in output and "ANTHROPIC" not in output
    assert "DB_PASSWORD=[redacted:" in output
    assert "granted-secret" not in (tmp_path / "log").read_text()
    await sh(workspace, 'test "$DB_PASSWORD" = granted-secret-5678')


async def test_each_workspace_has_its_own_slot_and_home(open_pool, project):
    pool = await open_pool()
    one, two = await pool.open(task(project)), await pool.open(ci(project))
    assert await sh(one, "echo $GITTEAM_SLOT") != await sh(two, "echo $GITTEAM_SLOT")
    await sh(one, "touch ~/mine")
    await sh(two, "test ! -e ~/mine")


@confined
async def test_a_reused_sandbox_keeps_no_temporary_file(open_pool, project):
    pool = await open_pool()
    for _ in range(2):
        workspace = await pool.open(ci(project))
        await sh(workspace, 'cd "${TMPDIR:-/tmp}" && test ! -e left && touch left')
        await workspace.close()


@confined
async def test_commands_cannot_read_or_write_the_users_files(open_pool, project, home, tmp_path):
    (home / "key").write_text("of the user's")
    project.write({"notes.txt": "of the user's", ".git/gitteam/default/mail": "of the user's"})
    pool = await open_pool()
    workspace, other = await pool.open(task(project)), await pool.open(task(project, "b"))
    await other.write("theirs", b"of the user's")
    (theirs,) = project.paths.workspaces.glob("*/tree/theirs")
    for path in (home / "key", project.root / "notes.txt", project.paths.mail, theirs):
        output = (await attempt(workspace, f"cat '{path}'; echo changed > '{path}'")).output
        assert "of the user's" not in output
        assert path.read_text() == "of the user's"
    await attempt(workspace, f"touch '{tmp_path}/new' '{home}/new'")
    assert not (tmp_path / "new").exists() and not (home / "new").exists()


@confined
@linux_only
async def test_commands_have_no_capabilities_and_cannot_see_into_gitteam(workspace):
    assert await sh(workspace, "grep CapEff /proc/self/status") == "CapEff:\t0000000000000000"
    assert not (await attempt(workspace, f"cat /proc/{os.getpid()}/environ")).ok


@confined
async def test_a_granted_folder_can_be_read_but_not_written(open_pool, project, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rows").write_text("rows")
    workspace = await (await open_pool(read=(str(tmp_path / "data"),))).open(task(project))
    assert await sh(workspace, f"cat {tmp_path}/data/rows") == "rows"
    assert not (await attempt(workspace, f"touch {tmp_path}/data/new")).ok


@confined
async def test_a_read_only_workspace_cannot_be_changed(open_pool, project):
    workspace = await (await open_pool()).open(task(project, read_only=True))
    assert not (await attempt(workspace, "echo x >> README.md")).ok
    with pytest.raises(PathRefused, match="read-only"):
        await workspace.write("README.md", b"x")
    assert (await workspace.snapshot("Nothing")).changed == ()


@confined
async def test_sign_in_files_go_with_the_lease_that_was_granted_them(open_pool, project):
    pool = await open_pool()
    workspace = await pool.open(task(project, grants=Grants(home_files=(".agent/token",))))
    await sh(workspace, "mkdir ~/.agent && echo signed in > ~/.agent/token")
    slot = await sh(workspace, "echo $GITTEAM_SLOT")
    await workspace.close()
    workspace = await pool.open(task(project, "b"))
    assert await sh(workspace, "echo $GITTEAM_SLOT") == slot
    assert "signed in" not in (await attempt(workspace, "cat ~/.agent/token")).output
    await sh(workspace, "mkdir -p ~/.agent && echo planted > ~/.agent/token")
    await workspace.close()
    workspace = await pool.open(task(project, "c", grants=Grants(home_files=(".agent/token",))))
    assert await sh(workspace, "cat ~/.agent/token 2>&-; echo $GITTEAM_SLOT") == slot


@confined
async def test_only_set_up_gets_the_credentials_granted_to_it(
    open_pool, project, home, monkeypatch
):
    (home / ".netrc").write_text("registry")
    monkeypatch.setenv("REGISTRY_USER", "me")
    check = 'grep -q registry ~/.netrc && test "$REGISTRY_USER" = me'
    pool = await open_pool(setup=check, setup_read=("~/.netrc",), setup_env=("REGISTRY_USER",))
    workspace = await pool.open(task(project))
    assert (await workspace.prepare()).ok
    assert not (await attempt(workspace, f"cat ~/.netrc || cat {home}/.netrc")).ok
    await sh(workspace, 'test -z "$REGISTRY_USER"')
