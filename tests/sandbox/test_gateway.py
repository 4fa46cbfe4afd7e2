"""The proxy's place in each sandbox. Every address is that of a server which the test started."""

import asyncio
import os
import socket
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from gitteam.config import Config
from gitteam.sandbox.base import Spec
from gitteam.sandbox.choice import choose_sandbox
from gitteam.sandbox.docker import sandbox as docker_sandbox
from gitteam.sandbox.hosts.policy import HostPattern, HostPolicy
from gitteam.sandbox.hosts.upstream import Login, Upstream
from gitteam.sandbox.idle import IdleSandboxes
from gitteam.sandbox.kernel.sandbox import Kernel
from gitteam.workspace.environment.toolchains import find_toolchains

# The test image has only BusyBox.
FETCH = 'fetch() { if [ -e /usr/bin/curl ]; then curl -fsS "$1"; else wget -qO- "$1"; fi; }; '
DOCKER = [
    pytest.param(f"docker{how}", marks=pytest.mark.slow)
    for how in ("", " in a VM", " in a VM with Perl")
]


@pytest.fixture(params=["bubblewrap", "kernel", "kernel without namespaces", *DOCKER])
def sandbox(request, monkeypatch):
    if request.param == "kernel without namespaces":
        find = Kernel.find
        monkeypatch.setattr(Kernel, "find", lambda: replace(find(), has_namespaces=False))
    if "VM" in request.param:
        monkeypatch.setattr(docker_sandbox, "listen_inside", lambda *_: [])
    return request.param.split()[0]


@pytest.fixture
async def sandboxes(request, project, sandbox_settings):
    kind = choose_sandbox(project.paths, Config(**sandbox_settings), ())
    idle, started = IdleSandboxes(kind), []
    tools = find_toolchains(()).folders if kind.uses_host_tools else ()
    if "Perl" in request.node.name:
        tools = tuple(filter(Path.exists, map(Path, ("/usr", "/lib", "/lib64"))))

    async def get(hosts, **fields):
        spec = Spec(cwd=Path("/"), mounts=(), host_tools=tuple(tools), **fields)
        started.append(await idle.get("key", replace(spec, hosts=hosts)))
        return started[-1]

    get.release = idle.release
    yield get
    await asyncio.gather(*(each.stop() for each in set(started)))


async def output_of(sandbox, script):
    argv, env = [sandbox.shell, "-c", FETCH + script], {"PATH": "/usr/bin:/bin"}
    with open(os.devnull) as stdin, tempfile.TemporaryFile() as output:
        child = await sandbox.spawn(argv, env, (stdin.fileno(), output.fileno(), output.fileno()))
        await child.wait()
        output.seek(0)
        return output.read().decode()


async def test_only_granted_hosts_are_reached_and_logins_stay_outside(sandboxes, serve):
    named, other = serve({"/": bytes(1 << 20)}, "a.test"), serve(name="b.test")
    local, other_local = serve(), serve()
    local.login = "Bearer secret"
    upstream = Upstream({}, (Login(HostPattern.parse(local.host), False, "/", local.login, ""),))
    sandbox = await sandboxes(HostPolicy([named.host, local.host]), upstream=upstream)
    assert await output_of(sandbox, f"fetch {named.url}/ | wc -c") == f"{1 << 20}\n"
    assert await output_of(sandbox, f"fetch {local.url}/ & fetch {local.url}/; wait") == "hello" * 2
    assert "403" in await output_of(sandbox, f"fetch {other.url}/")
    await output_of(sandbox, f"fetch {other_local.url}/; http_proxy= fetch {other_local.url}/")
    assert (other.seen, other_local.seen) == ([], [])
    assert "secret" not in await output_of(sandbox, "env")


async def test_a_client_that_ignores_no_proxy_reaches_only_the_sandboxs_own_server(
    sandboxes, serve, monkeypatch
):
    on_host, policy, refused = serve(), HostPolicy(), []
    monkeypatch.setattr(policy, "on_refused", lambda destination: refused.append(destination.port))
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    # This login is for a server on the host, which is not granted.
    login = Login(HostPattern.parse(f"localhost:{port}"), False, "/", "Bearer secret", "")
    sandbox = await sandboxes(policy, upstream=Upstream({}, (login,)))
    ignoring = "export no_proxy= NO_PROXY=; cd ${TMPDIR:-/tmp}; "
    assert "502" in await output_of(sandbox, f"{ignoring}fetch http://localhost:{port}/")
    assert "403" in await output_of(sandbox, f"{ignoring}fetch {on_host.url}/")
    assert (refused, on_host.seen) == ([on_host.port], [])
    script = f"""{ignoring}head -c 300000 /dev/zero > large; mkdir cgi-bin
        printf '#!/bin/sh\\necho; echo "login:$HTTP_AUTHORIZATION"' > cgi-bin/who
        chmod +x cgi-bin/who
        busybox httpd -p 127.0.0.1:{port}
        fetch http://localhost:{port}/large | wc -c; fetch http://127.0.0.1:{port}/cgi-bin/who"""
    assert (await output_of(sandbox, script)).split() == ["300000", "login:"]


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
async def test_a_reused_sandbox_keeps_nothing_of_its_last_policy(sandboxes, serve):
    named, local = serve(name="a.test"), serve()
    first = await sandboxes(HostPolicy([named.host]))
    await sandboxes.release(first)
    assert await sandboxes(HostPolicy()) is first
    assert "403" in await output_of(first, f"fetch {named.url}/")
    await sandboxes.release(first)
    assert (
        await output_of(await sandboxes(HostPolicy([local.host])), f"fetch {local.url}") == "hello"
    )
