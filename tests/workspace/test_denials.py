import socket

import pytest

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.sandbox.bubblewrap import Bubblewrap
from gitteam.sandbox.choice import choose_sandbox
from gitteam.sandbox.kernel.sandbox import Kernel
from gitteam.workspace.environment.denials import explain_denial
from tests.support.workspaces import attempt, ci, sh, under


@under("bubblewrap", "kernel")
async def test_each_denial_names_the_grant_that_lifts_it(
    open_pool, project, home, sandbox, monkeypatch
):
    (home / "models").mkdir()
    (home / "models/small").write_text("")
    project.write({".env": ""})
    monkeypatch.setenv("DATABASE_URL", "x")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        grants = {
            "cat ~/models/small": 'read = ["~/models/small"]',
            f"cat {home}/models/small": 'read = ["~/models/small"]',
            "python3 -c 'open(\".env\")'": 'copy = [".env"]',
            "python3 -c 'import os; os.environ[\"DATABASE_URL\"]'": 'env = ["DATABASE_URL"]',
            f"echo > /dev/tcp/127.0.0.1/{port}": f"ports = [{port}]",
        }
        denied = await (await open_pool()).open(ci(project))
        for command, grant in grants.items():
            output = (await attempt(denied, command)).output
            advice = explain_denial(output, config=Config(), root=project.root, sandbox=sandbox)
            assert advice and grant in advice, output
        settings = {"read": ("~/models/small",), "copy": (".env",), "env": ("DATABASE_URL",)}
        granted = await (await open_pool(**settings, ports=(port,))).open(ci(project))
        await sh(granted, " && ".join(grants))


@pytest.mark.parametrize(
    ("output", "stage", "advice"),
    [
        ("curl: (6) Could not resolve host: example.invalid", "ci", "network = true"),
        ("npm error code E401", "setup", "setup_read"),
        ("OSError: [Errno 30] Read-only file system: '/usr/x'", "ci", "cannot write to /usr/x"),
        ("curl: (6) Could not resolve host: example.invalid", "setup", "could not reach a server"),
        ("Tunnel connection failed: 502 Bad Gateway", "setup", "through the proxy"),
        ("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed", "setup", "SSL_CERT_FILE"),
        ("E   assert 401 == 200", "ci", None),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'out/report.txt'", "ci", None),
        ("AssertionError: README.md not found in /usr/bin, or in '.' or '/'", "ci", None),
        ("KeyError: 'NEVER_SET_ANYWHERE'", "ci", None),
        ("bash: line 1: no-such-program: command not found", "ci", "`no-such-program` is not"),
        ("/bin/sh: 1: yarnn: not found", "setup", "`yarnn` is not installed"),
        ("make: mypyy: No such file or directory", "ci", "`mypyy` is not installed"),
        ("/usr/bin/env: 'nodee': No such file or directory", "ci", "`nodee` is not installed"),
        ("/usr/bin/python3: No module named pytest", "ci", "`pytest` is not installed"),
        ("LookupError: user: not found", "ci", None),
    ],
)
def test_a_red_test_is_not_blamed_on_the_sandbox(project, output, stage, advice):
    found = explain_denial(
        output, config=Config(), root=project.root, sandbox="bubblewrap", stage=stage
    )
    assert found is None if advice is None else advice in found


@pytest.mark.parametrize(
    ("output", "stage", "grant"),
    [
        ("Give me a SHOP_URL first", "ci", '`env = ["SHOP_URL"]`'),
        ("1 validation error\nshop_url\n  Field required", "setup", '`setup_env = ["SHOP_URL"]`'),
        ("please export DEBUG", "ci", '`env = ["DEBUG"]`'),
        ("DEBUG starting\nassert 1 == 2 in MY_SHOP_URL", "ci", None),
        ("GRANTED_ONE is wrong, and so are PATH and HOME", "ci", None),
        ("Tunnel connection failed: 407", "setup", '`setup_env = ["HTTPS_PROXY", "http_proxy"]`'),
    ],
)
def test_what_the_sandbox_withheld_is_named(project, monkeypatch, output, stage, grant):
    for name in ("SHOP_URL", "DEBUG", "GRANTED_ONE", "HTTPS_PROXY", "http_proxy"):
        monkeypatch.setenv(name, "http://ada:hunter2@127.0.0.1:9")
    config = Config(env=("GRANTED_ONE",))

    found = explain_denial(output, config=config, root=project.root, sandbox="none", stage=stage)

    assert found is None if grant is None else grant in found and "hunter2" not in found


def test_no_weaker_sandbox_is_used_in_silence(project, monkeypatch):
    def missing():
        raise GitteamError("It is missing.", "Install it.")

    paths = project.paths
    monkeypatch.setattr(Bubblewrap, "find", missing)
    monkeypatch.setattr(Kernel, "find", Kernel)
    assert choose_sandbox(paths, Config(), ()).name == "kernel"
    with pytest.raises(GitteamError, match="It is missing"):
        choose_sandbox(paths, Config(sandbox="bubblewrap"), ())
    monkeypatch.setattr(Kernel, "find", missing)
    with pytest.raises(GitteamError, match="No sandbox works here"):
        choose_sandbox(paths, Config(), ())


def test_the_python_that_misses_a_script_is_not_itself_missing(project):
    project.write({".venv/bin/python": ""})
    output = ".venv/bin/python: can't open file 'gone.py': [Errno 2] No such file or directory"
    assert not explain_denial(output, config=Config(), root=project.root, sandbox="bubblewrap")
