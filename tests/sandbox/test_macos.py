"""What differs on macOS. On Linux, fakes stand in for Apple's parts."""

import ctypes
import os
import shlex
import shutil
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from gitteam.config import Config
from gitteam.sandbox import choice, supervisor
from gitteam.sandbox.seatbelt import sandbox as seatbelt
from gitteam.workspace.running import services
from tests.support.project import need
from tests.support.workspaces import attempt, ci, sh, task, under, until

PYTHON = shlex.quote(os.path.realpath(sys.executable))


@under("kernel")
async def test_everyday_programs_work_and_the_users_servers_are_closed(open_pool, project):
    with socket.create_server(("127.0.0.1", 0)) as users:
        workspace = await (await open_pool()).open(task(project))
        assert await sh(workspace, "cat <(echo a); /usr/bin/git status -s") == "a"
        await sh(workspace, "grep localhost /etc/hosts && touch $(mktemp -d)/file")
        await sh(workspace, f"{PYTHON} -c 'import multiprocessing; multiprocessing.Lock()'")
        connect = f"import socket; socket.create_connection({users.getsockname()})"
        assert "Error" in (await attempt(workspace, f'{PYTHON} -c "{connect}"')).output


@under("none")
async def test_the_profile_closes_listening_ports_and_the_sandbox_cleans_up(
    open_pool, project, tmp_path, monkeypatch
):
    need(shutil.which("lsof", path="/usr/sbin:/usr/bin"), "lsof")
    (fake := tmp_path / "sandbox-exec").write_text('#!/bin/sh\nshift 2; exec "$@"\n')
    fake.chmod(0o755)
    monkeypatch.setattr(seatbelt, "SANDBOX_EXEC", str(fake))
    monkeypatch.setattr(choice, "sys", SimpleNamespace(platform="darwin"))
    assert isinstance(choice.choose_sandbox(project.paths, Config(), ()), seatbelt.Seatbelt)
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        closed, granted = a.getsockname()[1], b.getsockname()[1]
        pool = await open_pool(sandbox="auto", ports=(granted,))
        workspace = await pool.open(task(project))
        scratch = Path(await sh(workspace, "dirname $xcrun_db"))
    rules = (scratch / "profile.sb").read_text()
    assert f'(deny network-outbound (remote tcp "localhost:{closed}"))' in rules
    assert f"localhost:{granted}" not in rules
    await workspace.close()
    await until(lambda: not scratch.exists())


@under("none")
async def test_a_service_is_noticed_without_proc(open_pool, project, monkeypatch):
    need(shutil.which("lsof", path="/usr/sbin:/usr/bin"), "lsof")
    monkeypatch.setattr(services, "_LIST_SOCKETS", services._LIST_SOCKETS.replace("/proc", "/no"))
    monkeypatch.setattr(services, "_TIMEOUT_SECONDS", 3600)
    server = f"{PYTHON} -m http.server --bind 127.0.0.1 0"
    workspace = await (await open_pool(services=(server,))).open(ci(project))
    assert (await workspace.prepare()).ok


@pytest.mark.parametrize(
    ("argv", "reachable", "found"),
    [
        (["--seatbelt"], {10, 11, 12}, {11, 12}),
        (["--seatbelt"], {9, 10, 11, 12, 13}, set()),
        ([], {10, 11, 12}, set()),
    ],
)
def test_orphans_are_claimed_only_where_seatbelt_limits_signals(
    monkeypatch, argv, reachable, found
):
    def kill(pid, number):
        assert number == 0
        if pid not in reachable:
            raise PermissionError

    def list_pids(pids, size):
        pids[:7] = [0, 1, 9, 10, 11, 12, 13]
        return 7

    system = SimpleNamespace(kill=kill, getpid=lambda: 10, getppid=lambda: 9, getsid=lambda x: x)
    monkeypatch.setattr(supervisor, "os", system)
    monkeypatch.setattr(supervisor, "sys", SimpleNamespace(platform="darwin", argv=argv))
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(proc_listallpids=list_pids))
    assert supervisor.descendants() == found
    assert supervisor.descendants(session=12) == found & {12}
