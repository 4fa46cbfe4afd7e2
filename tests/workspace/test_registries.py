"""How the user's registry settings are read. These tests open no connection."""

import pytest

from gitteam.workspace.environment import registries
from gitteam.workspace.environment.registries import Registries
from tests.support.server_fixtures import basic


@pytest.fixture
def read(home, monkeypatch):
    monkeypatch.setattr(registries, "_SYSTEM_FILES", ())

    def read_with(files, granted=(), **variables):
        for name, text in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return Registries(granted)

    return read_with


def logins(found):
    return {(e.server.entry, e.tls, e.path, e.header) for e in found.setup_upstream.logins}


def test_the_hosts_are_those_of_every_package_manager(read):
    files = {
        ".npmrc": "\ufeffregistry=http://localhost:4873\r\n@cache:registry=https://npm.test/\r\n"
        "; registry=https://old.test\r\ninit-author-url=https://me.test\r\n",
        ".config/pip/pip.conf": "[global]\nextra-index-url =\n  http://[fd00::1]:81/simple\n",
        ".cargo/config.toml": '[source.ours]\nregistry = "sparse+http://10.0.0.5/index/"\n',
    }
    found = read(files, GOPROXY="https://a.test,https://me:pw@b.test:8443|direct")
    expected = "10.0.0.5:80 [fd00::1]:81 a.test:443 b.test:8443 localhost:4873 npm.test:443"
    assert found.hosts == expected.split()


def test_logins_are_found_and_left_out_of_what_a_sandbox_gets(read):
    files = {
        ".npmrc": "registry=http://npm.test/a/\n//npm.test/a/:_authToken=${TOKEN}\n"
        "//b.test:8443/:username=me\n//b.test:8443/:_password=aHVudGVyMg==\n",
        ".netrc": "machine go.test login me password hunter2\nmachine bank.test login a password b",
        ".cargo/config.toml": '[registries]\nour-own = { index = "sparse+https://c.test/i/", '
        'token = "hunter2" }\n',
    }
    index = "https://me:hunter%32@py.test/x/simple/"
    found = read(files, TOKEN="hunter2", PIP_INDEX_URL=index, GOPROXY="https://go.test")
    assert logins(found) == {
        ("npm.test:80", False, "/a/", "Bearer hunter2"),
        ("b.test:8443", True, "/", basic("me:hunter2")),
        ("go.test:443", True, "/", basic("me:hunter2")),
        ("py.test:443", True, "/x/", basic("me:hunter2")),
        ("c.test:443", True, "/i/", "hunter2"),
    }
    assert "hunter" not in repr((found.env, found.home_files, found.setup_upstream))
    assert found.upstream.logins == ()


def test_a_login_that_is_granted_to_set_up_is_not_added_outside(read, home):
    files = {".npmrc": "//npm.test/:_authToken=hunter2"}
    assert logins(read(files))
    assert not logins(read(files, [str(home / ".npmrc")]))


def test_a_proxy_in_a_settings_file_is_used_outside_the_sandbox(read):
    found = read({".npmrc": "https-proxy=me:hunter2@proxy.test:3128\nfund=false\n"}, NO_PROXY="a")
    assert found.upstream.proxies == {"https": "me:hunter2@proxy.test:3128", "no": "a"}
    assert found.proxies["HTTPS_PROXY"] == "proxy.test:3128"
    assert (found.home_files[".npmrc"], found.hosts) == (b"fund=false\n", [])


@pytest.mark.parametrize("piece", ["auth", "http://", "a=", "\0\udcff", "[registries]\n"])
def test_long_or_broken_settings_are_read(read, home, piece):
    names = (".npmrc", ".netrc", ".cargo/config.toml", ".cargo/credentials.toml")
    (home / ".cargo").mkdir()
    for name in names:
        (home / name).write_text(piece * 20_000, errors="surrogateescape")
    assert not logins(read({}))


def test_settings_are_found_where_a_variable_has_moved_them(read, home):
    files = {"moved/npmrc": "registry=https://npm.test\n", ".npmrc": "registry=https://old.test\n"}
    found = read(files, NPM_CONFIG_USERCONFIG=str(home / "moved/npmrc"))
    assert found.home_files[".npmrc"] == b"registry=https://npm.test\n"
    assert found.hosts == ["npm.test:443"]
