"""Every address here is that of a server which the test started."""

import asyncio
import socket
from dataclasses import replace

import pytest

from gitteam.sandbox.kernel.sandbox import Kernel
from gitteam.workspace.base import Grants
from tests.support.workspaces import attempt, ci, sh, task, under, until

SERVE = (
    "import socket, sys; server = socket.create_server(('127.0.0.1', int(sys.argv[1])))\n"
    "open('port', 'w').write(str(server.getsockname()[1]))\n"
    "while True: server.accept()[0].sendall(b'inside')"
)
FETCH = (
    "import socket, sys\n"
    "print(socket.create_connection(('127.0.0.1', int(sys.argv[1])), 20).recv(9).decode())"
)
UNIX_FETCH = (
    "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', '\\0'))"
)


@pytest.fixture(params=["bubblewrap", "kernel", "kernel without namespaces"])
def sandbox(request, monkeypatch, project):
    project.commit({"serve.py": SERVE, "fetch.py": FETCH, "unix.py": UNIX_FETCH})
    if request.param == "kernel without namespaces":
        find = Kernel.find
        monkeypatch.setattr(Kernel, "find", lambda: replace(find(), has_namespaces=False))
    return request.param.split()[0]


@pytest.fixture
async def host_port():
    async def answer(_, writer):
        writer.write(b"host")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]


async def test_a_server_is_there_for_the_next_command_and_for_no_other_workspace(
    open_pool, project
):
    pool = await open_pool()
    workspace, other = await pool.open(task(project)), await pool.open(task(project, "b"))
    port = await sh(
        workspace, "python3 serve.py 0 & until [ -s port ]; do sleep .05; done; cat port"
    )
    assert await sh(workspace, f"python3 fetch.py {port}") == "inside"
    assert "ConnectionRefusedError" in (await attempt(other, f"python3 fetch.py {port}")).output


async def test_set_up_reaches_a_local_server_only_as_a_registry(open_pool, project, host_port):
    fetch = f"python3 fetch.py {host_port}"
    workspace = await (await open_pool(setup=fetch)).open(task(project))
    assert "ConnectionRefusedError" in (await workspace.prepare()).output
    project.commit({".npmrc": f"registry=http://localhost:{host_port}/\n"})
    assert (await workspace.prepare()).output == "host\n"
    assert "ConnectionRefusedError" in (await attempt(workspace, fetch)).output


async def test_a_datagram_does_not_leave_the_sandbox(open_pool, project):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.setblocking(False)
        workspace = await (await open_pool()).open(task(project))
        send = f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'out', {server.getsockname()})"
        await attempt(workspace, f'python3 -c "import socket; {send}"')
        with pytest.raises(BlockingIOError):
            server.recv(9)


async def test_no_capability_is_left_for_raw_sockets_or_anything_else(open_pool, project):
    workspace = await (await open_pool()).open(task(project))
    assert await sh(workspace, "grep CapEff /proc/self/status") == "CapEff:\t0000000000000000"


async def test_ports_grants_one_port_and_no_other(open_pool, project, host_port):
    with socket.create_server(("127.0.0.1", 0)) as other:
        workspace = await (await open_pool(ports={"db": host_port})).open(task(project))
        assert await sh(workspace, "python3 fetch.py $GITTEAM_PORT_DB") == "host"
        refused = await attempt(workspace, f"python3 fetch.py {other.getsockname()[1]}")
        assert "ConnectionRefusedError" in refused.output


async def test_the_hosts_unix_sockets_are_out_of_reach_unless_granted(
    open_pool, project, tmp_path_factory
):
    folder = tmp_path_factory.mktemp("s")
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract:
        for server, name in ((named, f"{folder}/s"), (abstract, f"\0{folder}")):
            server.bind(name)
            server.listen()
        pool = await open_pool()
        workspace = await pool.open(task(project))
        await sh(workspace, f"ln -s {folder}/s link")
        for name in (f"{folder}/s", "link", f"@{folder}"):
            assert not (await attempt(workspace, f"python3 unix.py {name}")).ok
        granted = await pool.open(task(project, "b", grants=Grants(read=(folder,))))
        await sh(granted, f"python3 unix.py {folder}/s")


async def test_a_workspace_can_use_its_own_unix_sockets_and_process_pools(open_pool, project):
    workspace = await (await open_pool()).open(task(project))
    script = (
        "import multiprocessing as m; print(m.Manager().list([1])[0], m.Pool(1).map(abs, [-2]))"
    )
    assert await sh(workspace, f"python3 -c '{script}'") == "1 [2]"


@under("bubblewrap", "kernel")
async def test_a_service_is_up_before_the_first_command_on_the_same_port_in_each_workspace(
    open_pool, project
):
    project.commit({"serve.py": SERVE, "fetch.py": FETCH})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        pool = await open_pool(services=(f"sleep .3; python3 serve.py {port}",))
        for workspace in (await pool.open(task(project)), await pool.open(ci(project))):
            assert (await workspace.prepare()).ok
            assert (await workspace.prepare()).ok
            assert await sh(workspace, f"python3 fetch.py {port}") == "inside"


@under("bubblewrap")
async def test_a_service_that_fails_says_so(open_pool, project):
    workspace = await (await open_pool(services=("echo no disk; exit 1",))).open(ci(project))
    result = await workspace.prepare()
    assert not result.ok
    assert result.output == "The service `echo no disk; exit 1` failed:\nno disk\n"


@under("bubblewrap")
@pytest.mark.parametrize("share_ports", [False, True])
async def test_commands_that_use_a_host_port_run_one_at_a_time_unless_it_is_shared(
    open_pool, project, host_port, share_ports
):
    pool = await open_pool(ports=(host_port,), share_ports=share_ports)
    one, two = await pool.open(ci(project)), await pool.open(ci(project))
    first = asyncio.create_task(sh(one, "touch begun; until [ -e go ]; do sleep .05; done"))
    await until(lambda: any(project.paths.workspaces.glob("*/tree/begun")))
    second = asyncio.create_task(sh(two, "true"))
    await asyncio.wait([second], timeout=60 if share_ports else 1)
    assert second.done() == share_ports
    await one.write("go", b"")
    await asyncio.gather(first, second)
