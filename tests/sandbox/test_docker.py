"""What is particular to Docker, on a real engine. It also runs in the conformance suite."""

import asyncio
import os
import pty
import random
import socket
import subprocess
import sys
import termios

import pytest

from gitteam.config import Config
from gitteam.demo.script import call, ship
from gitteam.errors import GitteamError
from gitteam.sandbox.base import Mount, Spec
from gitteam.sandbox.docker.execution import ReportParser
from gitteam.sandbox.docker.sandbox import Docker
from tests.support.docker_fixtures import IMAGE, busybox_root
from tests.support.project import GITTEAM
from tests.support.team import (
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    reviewer_of,
    submit,
)
from tests.support.workspaces import attempt, ci, is_running, sh, sleeper, task, until

pytestmark = pytest.mark.slow

PAUSED_RUN = """
import asyncio, sys
from gitteam.config import Config
from gitteam.sandbox.base import Spec
from gitteam.sandbox.docker.sandbox import Docker
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths

async def main():
    kind = Docker.find(TeamPaths(Repo.discover()), Config(image=sys.argv[1]), ())
    paused, running = [await kind.start(Spec(cwd="/", mounts=())) for _ in range(2)]
    async with paused.paused():
        print(flush=True)
        input()

asyncio.run(main())
"""


@pytest.fixture
def sandbox():
    return "docker"


@pytest.fixture
def containers(docker_engine, docker_settings):
    yield lambda: docker_engine.api.containers(all=True)


@pytest.fixture
async def workspace(open_pool, project):
    return await (await open_pool()).open(task(project))


def test_a_task_lands_from_an_image_without_python_or_git(project, model, containers):
    project.write({".git/hooks/commit-msg": '#!/bin/sh\necho Checked. >> "$1"\n'})
    (project.root / ".git/hooks/commit-msg").chmod(0o755)
    project.configure(
        sandbox="docker", image=IMAGE, setup="touch installed", ci="ls installed && ! type python3"
    )
    add_task(make_team(project), "a")
    model.on(coder_of("a"), call("Bash", command="echo $FROM_IMAGE > a.txt; pwd"), submit())
    model.on(reviewer_of("a"), ship())
    project.gitteam("run", "--yes")
    assert landed_files(project) == {"a.txt"}
    assert project.git("show", "main:a.txt") == "yes"
    assert "Checked." in project.git("log", "-1")
    assert str(project.root) in requests_of(model, coder_of("a"))[1].last_message
    assert containers() == []


async def test_a_container_is_limited_and_has_no_network_even_during_set_up(
    open_pool, project, docker_engine, containers
):
    def only_container():
        (found,) = containers()
        return docker_engine.api.inspect_container(found["Id"])["HostConfig"]

    wait = sleeper()
    limits = {"container_memory": "64m", "container_cpus": 0.5, "container_pids": 99}
    workspace = await (await open_pool(setup=wait, **limits)).open(task(project))
    preparing = asyncio.create_task(workspace.prepare())
    await until(lambda: is_running(wait))
    assert only_container()["NetworkMode"] == "none"
    preparing.cancel()
    await asyncio.wait([preparing])

    assert await sh(workspace, "echo ${CARGO_HOME-under home}") == "under home"
    given = only_container()
    assert given["NetworkMode"] == "none"
    assert (given["Memory"], given["NanoCpus"], given["PidsLimit"]) == (64 << 20, 5e8, 99 + 128)
    for place in ("/bin", "/gitteam/objects/pack"):
        assert "Read-only" in (await attempt(workspace, f"touch {place}/new")).output


async def test_files_belong_to_the_user_who_has_a_name_there(
    project, docker_settings, tmp_path, monkeypatch
):
    (folder := tmp_path / "work").mkdir()
    os.chown(folder, 4242, 4343)
    with monkeypatch.context() as as_another_user:
        as_another_user.setattr(os, "getuid", lambda: 4242)
        as_another_user.setattr(os, "getgid", lambda: 4343)
        kind = Docker.find(project.paths, Config(**docker_settings), ())
    sandbox = await kind.start(Spec(cwd=folder, mounts=(Mount(folder, folder, "write"),)))
    try:
        with open(os.devnull, "r+b") as null:
            child = await sandbox.spawn(["sh", "-c", "whoami > made"], {}, (null.fileno(),) * 3)
        assert await child.wait() == 0
    finally:
        await sandbox.stop()
    assert (folder / "made").read_text() == "gitteam\n"
    assert ((folder / "made").stat().st_uid, (folder / "made").stat().st_gid) == (4242, 4343)


async def test_a_background_server_can_go_on_logging_and_be_reached(workspace):
    await sh(workspace, "(until [ -e go ]; do sleep .1; done; echo log; exec httpd -p 8000) &")
    fetch = "until wget -qO- http://127.0.0.1:8000/README.md 2>&-; do sleep .1; done"
    assert await sh(workspace, f"touch go; {fetch}") == "# Sample"


async def test_a_service_is_up_before_the_first_command(open_pool, project):
    workspace = await (await open_pool(services=("sleep 1; httpd -f -p 8000",))).open(ci(project))
    assert (await workspace.prepare()).ok
    assert await sh(workspace, "wget -qO- http://127.0.0.1:8000/README.md") == "# Sample"


async def test_ports_reach_the_host_from_a_container_without_a_network(open_pool, project):
    async def answer(_, writer):
        writer.write(b"host")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        pool = await open_pool(ports={"db": server.sockets[0].getsockname()[1]})
        workspace = await pool.open(task(project))
        assert await sh(workspace, "sleep 1 | nc 127.0.0.1 $GITTEAM_PORT_DB") == "host"
        with socket.create_server(("127.0.0.1", 0)) as other:
            assert not (await attempt(workspace, f"nc 127.0.0.1 {other.getsockname()[1]}")).ok


async def test_a_granted_home_shows_neither_credentials_nor_other_worktrees(
    open_pool, project, home
):
    (home / ".ssh").mkdir()
    for name in (".ssh/key", ".netrc", "notes"):
        (home / name).write_text(name)
    workspace = await (await open_pool(read=("~",))).open(task(project))
    assert await sh(workspace, f"cd {home}; cat notes .netrc; ls .ssh") == "notes"


async def test_a_command_that_can_fork_no_more_is_killed(open_pool, project):
    child = sleeper()
    workspace = await (await open_pool(max_processes=40)).open(task(project))
    await sh(workspace, "true")
    result = await workspace.run(
        f"(for n in $(seq 200); do {child} & done); exec {child}", timeout=60
    )
    assert "`max_processes`" in result.output
    await until(lambda: not is_running(child))
    assert await sh(workspace, "echo still usable") == "still usable"


async def test_a_container_removed_from_outside_counts_as_a_kill(
    workspace, docker_engine, containers
):
    child = sleeper()
    running = asyncio.create_task(attempt(workspace, f"touch kept; {child}"))
    await until(lambda: is_running(child))
    await asyncio.to_thread(docker_engine.api.remove_container, containers()[0], force=True)
    assert (await running).killed
    assert (await workspace.snapshot("Keep it")).changed == ("kept",)
    assert await sh(workspace, "ls kept") == "kept"


async def test_a_shell_gets_a_terminal_of_the_right_size(workspace):
    primary, secondary = pty.openpty()
    termios.tcsetwinsize(primary, (31, 97))
    script = (
        'until [ "$(stty size)" = "31 97" ]; do sleep .1; done; echo ready; read code; exit $code'
    )
    child = await workspace.open_shell(["-c", script], (secondary,) * 3, {})
    shown = b""
    while b"ready" not in shown:
        shown += await asyncio.to_thread(os.read, primary, 1024)
    os.write(primary, b"7\r")
    assert await child.wait() == 7
    os.close(primary)
    os.close(secondary)


async def test_a_killed_run_leaves_no_container_and_the_next_lands_its_task(
    project, model, containers
):
    child = sleeper()
    project.configure(sandbox="docker", image=IMAGE, setup="", ci="true")
    add_task(make_team(project), "a")
    model.on(coder_of("a"), call("Bash", command=f"touch a.txt; {child}"), submit())
    model.on(reviewer_of("a"), ship())
    with subprocess.Popen([*GITTEAM, "run", "--yes"], cwd=project.root) as run:
        try:
            await until(lambda: is_running(child))
        finally:
            run.kill()
    await until(lambda: not containers() and not is_running(child))
    await asyncio.to_thread(project.gitteam, "run", "--yes")
    assert landed_files(project) == {"a.txt"}


@pytest.mark.parametrize("watchdogs_die_too", [False, True])
async def test_a_paused_container_does_not_outlive_its_run(project, containers, watchdogs_die_too):
    argv = [sys.executable, "-c", PAUSED_RUN, IMAGE]
    with subprocess.Popen(argv, cwd=project.root, stdin=-1, stdout=-1) as run:
        run.stdout.readline()
        Docker.find(project.paths, Config(image=IMAGE), ())
        assert sorted(each["State"] for each in containers()) == ["paused", "running"]
        if watchdogs_die_too:
            for thread in os.listdir(f"/proc/{run.pid}/task"):
                with open(f"/proc/{run.pid}/task/{thread}/children") as children:
                    for pid in children.read().split():
                        os.kill(int(pid), 9)
        run.kill()
    if watchdogs_die_too:
        await until(lambda: [each["State"] for each in containers()] == ["paused"])
        Docker.find(project.paths, Config(image=IMAGE), ())
    await until(lambda: not containers())


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"image": "absent:1"}, "no image `absent:1`.\nRun `docker pull absent:1`"),
        ({}, "needs an image, and the project has no Dockerfile"),
        ({"image": "no-shell"}, "(?s)No container starts from no-shell.*needs `sh`"),
    ],
)
def test_what_keeps_containers_from_starting_is_named(
    project, docker_engine, containers, settings, error
):
    if settings.get("image") == "no-shell":
        docker_engine.api.import_image_from_data(busybox_root(["ls"]), "no-shell")
    with pytest.raises(GitteamError, match=error):
        Docker.find(project.paths, Config(**settings), ())
    assert containers() == []


def test_without_an_engine_the_run_stops_before_any_model_call(project, model, tmp_path):
    add_task(make_team(project), "a")
    env = {"DOCKER_HOST": f"unix://{tmp_path}/absent"}
    result = project.gitteam("run", "--yes", "--ci=true", "--sandbox=docker", env=env, expect=2)
    assert "No Docker engine answers" in result.stderr
    assert not model.requests


@pytest.mark.parametrize("seed", range(20))
def test_reports_are_found_however_the_output_is_split(seed):
    rng, numbers, passed = random.Random(seed), [], bytearray()
    before, after = (bytes(rng.choices(b"\xfftoken0\n", k=40)) + b"." for _ in range(2))
    stream = before + b"\xfftoken00000137" + after
    parser = ReportParser("token", numbers.append)
    while stream:
        size = rng.randint(1, 9)
        parser.feed(stream[:size], passed.extend)
        stream = stream[size:]
    assert (numbers, passed) == ([137], before + after)
