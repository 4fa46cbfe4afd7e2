"""Real package managers, through the proxy, against registries that the test serves on loopback."""

import os
import pwd
import shutil
import socket
import sys
import threading
from dataclasses import replace

import pytest

from gitteam.demo.script import call, ship
from gitteam.sandbox.kernel.sandbox import Kernel
from tests.support.packages import registry_files
from tests.support.project import need
from tests.support.server_fixtures import basic
from tests.support.team import add_task, coder_of, make_team, reviewer_of, submit
from tests.support.workspaces import attempt, task

pytestmark = pytest.mark.slow

LOGIN = "me:hunter2"
PROJECT = {
    "pyproject.toml": '[project]\nname = "a"\nversion = "1"\ndependencies = ["tiny"]\n',
    "package.json": '{"name": "a", "dependencies": {"tiny": "9.0.0"}}',
    "Cargo.toml": '[package]\nname = "a"\nversion = "1.0.0"\n[dependencies]\ntiny = "1"\n',
    "src/lib.rs": "",
    "go.mod": "module a\n",
}
SETUPS = {
    "pip": f"{sys.base_prefix}/bin/python3 -m pip download --disable-pip-version-check tiny",
    "uv": "uv lock && uv sync --locked --no-cache && grep -F $REGISTRY/pypi/files uv.lock",
    "npm": "npm install --no-audit && grep -F $REGISTRY/npm/tiny package-lock.json",
    "pnpm": "pnpm install",
    "yarn": "yarn install && grep -F $REGISTRY/npm/tiny yarn.lock",
    "yarn-berry": "YARN_ENABLE_TELEMETRY=0 yarn-berry install --no-immutable",
    "corepack": "COREPACK_INTEGRITY_KEYS=0 COREPACK_DEFAULT_TO_LATEST=0 corepack pnpm@9.0.0",
    "cargo": "cargo fetch",
    "go": "go mod download example.com/tiny@v1.0.0",
}


@pytest.fixture
def sandbox(request, monkeypatch):
    if request.param == "kernel without namespaces":
        find = Kernel.find
        monkeypatch.setattr(Kernel, "find", lambda: replace(find(), has_namespaces=False))
    return request.param.split()[0]


@pytest.fixture
def registry(request, serve, authority, home, monkeypatch):
    """A registry that wants a login, and a user who has set every package manager up for it."""
    if request.param == "on loopback":
        server = serve()
    else:
        server, company = serve(name="registry.example", tls=True), serve()
        company.proxy_login = basic("staff:hunter2")
        monkeypatch.setenv("HTTPS_PROXY", f"http://staff:hunter2@{company.host}")
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    server.files, server.login = registry_files(server.url), basic(LOGIN)
    url, with_login = server.url, server.url.replace("://", f"://{LOGIN}@")
    variables = {
        "REGISTRY": url,
        "RUSTUP_HOME": f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup",
        "PIP_INDEX_URL": f"{with_login}/pypi/simple",
        "UV_DEFAULT_INDEX": f"{with_login}/pypi/simple",
        "COREPACK_NPM_REGISTRY": f"{url}/npm",
        "YARN_NPM_REGISTRY_SERVER": f"{url}/npm",
        "YARN_UNSAFE_HTTP_WHITELIST": "127.0.0.1",
        "GOPROXY": f"{with_login}/go",
        "GOSUMDB": "off",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    files = {
        ".npmrc": f"registry={url}/npm/\nupdate-notifier=false\n"
        f"//{server.host}/npm/:_auth={server.login.split()[1]}\n",
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "ours"\n'
        f'[registries.ours]\nindex = "sparse+{url}/cargo/"\n',
        ".cargo/credentials.toml": f'[registries.ours]\ntoken = "{server.login}"\n',
    }
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    return server


@pytest.mark.parametrize(
    ("sandbox", "registry"),
    [("bubblewrap", "on loopback"), ("kernel without namespaces", "behind a company proxy")],
    indirect=True,
)
@pytest.mark.parametrize("tool", SETUPS)
async def test_set_up_installs_from_the_users_registry_without_seeing_the_login(
    open_pool, project, registry, tool
):
    need(shutil.which(tool), tool)
    project.commit(PROJECT)
    setup = f"{SETUPS[tool]} && env >seen && cat ~/.npmrc ~/.cargo/config.toml >>seen"
    workspace = await (await open_pool(setup=setup, env=("REGISTRY",))).open(task(project))
    result = await workspace.prepare()
    assert result.ok, result.output
    assert any(each.target.endswith((".whl", ".tgz", "download", ".zip")) for each in registry.seen)
    seen = next(project.paths.workspaces.glob("*/tree/seen")).read_text()
    assert "hunter2" not in seen
    assert registry.login.split()[1] not in seen


@pytest.mark.parametrize("sandbox", ["bubblewrap", "kernel without namespaces"], indirect=True)
async def test_git_reaches_a_granted_host_over_https_and_ssh(
    open_pool, project, serve, authority, monkeypatch
):
    def greet(ssh_server):
        with ssh_server.accept()[0] as connection:
            connection.sendall(b"SSH-2.0-test\r\n")
            greetings.append(connection.recv(8))

    web = serve({"/a/info/refs": b"1" * 40 + b"\trefs/heads/far\n"}, "git.test", tls=True)
    monkeypatch.setenv("GIT_SSL_CAINFO", str(authority.file))
    with socket.create_server(("127.0.0.1", 0)) as ssh_server:
        greetings, ssh = [], f"git.test:{ssh_server.getsockname()[1]}"
        threading.Thread(target=greet, args=(ssh_server,), daemon=True).start()
        workspace = await (await open_pool(hosts=(web.host, ssh))).open(task(project))
        assert "refs/heads/far" in (await attempt(workspace, f"git ls-remote {web.url}/a")).output
        await attempt(workspace, f"git ls-remote ssh://git@{ssh}/a")
        assert greetings == [b"SSH-2.0-"]
    refused = await attempt(workspace, "git ls-remote git@other.test:a")
    assert 'hosts = ["other.test"]' in refused.output.splitlines()[0]


@pytest.mark.parametrize(("sandbox", "registry"), [("kernel", "on loopback")], indirect=True)
def test_a_teammate_adds_a_first_dependency_from_a_registry_that_wants_a_login(
    project, model, sandbox, registry
):
    project.commit({"package.json": '{"scripts": {"test": "true"}}', ".gitignore": "node_modules"})
    project.configure(sandbox=sandbox)
    add_task(make_team(project), "a")
    edit = call("Bash", command="npm pkg set dependencies.tiny=9.0.0")
    model.on(coder_of("a"), edit, call("Setup"), call("Bash", command="npm ls tiny"), submit())
    model.on(reviewer_of("a"), ship())
    project.gitteam("run", "--yes")
    assert "tiny" in project.git("show", "main:package.json")
    assert any(each.target.endswith(".tgz") for each in registry.seen)
