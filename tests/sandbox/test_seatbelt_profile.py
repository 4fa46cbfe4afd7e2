"""What a Seatbelt profile allows, judged by a small model of Seatbelt on a fake macOS tree."""

import re
from pathlib import Path

import pytest

from gitteam.sandbox.base import Mount, Spec
from gitteam.sandbox.hosts.policy import HostPolicy
from gitteam.sandbox.seatbelt.profile import profile
from gitteam.sandbox.seatbelt.sandbox import developer_tools
from gitteam.workspace.environment import toolchains

ODD_NAME = 'a "b") \\ é;'


def parse(text):
    stack = [[]]
    for token in re.findall(r';.*|#?"(?:\\.|[^"\\])*"|[()]|[^\s()]+', text):
        if token == "(":
            stack.append([])
        elif token == ")":
            finished = stack.pop()
            stack[-1].append(finished)
        elif token.startswith('"'):
            stack[-1].append(re.sub(r"\\(.)", r"\1", token[1:-1]))
        elif not token.startswith(";"):
            stack[-1].append(token)
    (rules,) = stack
    return rules


def matches(condition, subject):
    match condition:
        case ["require-all", *parts]:
            return all(matches(part, subject) for part in parts)
        case ["require-not", part]:
            return not matches(part, subject)
        case ["subpath", folder]:
            return Path(subject).is_relative_to(folder)
        case ["remote" | "local", "unix-socket", part]:
            return matches(part, subject)
        case ["remote" | "local", kind, address]:
            pattern = f"{'(tcp|udp)' if kind == 'ip' else kind} {address.replace('*', '.*')}"
            return re.fullmatch(pattern, subject)
        case ["sysctl-name-prefix", prefix]:
            return subject.startswith(prefix)
        case [_, *values]:
            return subject in values


def allows(text, operation, subject=""):
    """The last rule that matches decides."""
    for action, *parts in reversed(parse(text)[1:]):
        names = [part.replace("default", "*") for part in parts if isinstance(part, str)]
        conditions = [part for part in parts if isinstance(part, list)]
        applies = any(re.fullmatch(name.replace("*", ".*"), operation) for name in names)
        if applies and (not conditions or any(matches(x, str(subject)) for x in conditions)):
            return action == "allow"
    return True


def can(text, operation, path):
    """Seatbelt checks each link on the way, and then the real path."""
    if path.is_relative_to("/dev"):  # These are links only on Linux.
        return allows(text, operation, path)
    links = [each for each in (path, *path.parents) if each.is_symlink()]
    can_follow = all(allows(text, "file-read-metadata", link) for link in links)
    return can_follow and allows(text, operation, path.resolve())


@pytest.fixture
def mac(tmp_path):
    root = tmp_path.resolve()
    developer = root / "Applications/Xcode-beta.app/Contents/Developer"
    for folder in (developer, root / "private/etc/ssh", root / "private/var/select"):
        folder.mkdir(parents=True)
    for name in ("etc", "var", "tmp"):
        (root / name).symlink_to(f"private/{name}")
    (root / "var/select/developer_dir").symlink_to(developer)
    return root


def profile_of(mac, closed_ports=(), **fields):
    home, tree = mac / "Users/me", mac / "Users/me/data" / ODD_NAME
    spec = Spec(
        cwd=tree,
        mounts=(Mount(tree, tree, "write"), Mount(home, home)),
        host_tools=(mac / "etc", Path("/System"), *developer_tools(mac)),
        hidden=(mac / "private/etc/ssh", home / ".ssh", home / "data"),
        **fields,
    )
    return profile(spec, closed_ports)


@pytest.mark.parametrize(
    ("path", "access"),
    [
        ("etc/hosts", "read"),
        ("var/select/developer_dir/usr/bin/git", "read"),
        ("Applications/Xcode-beta.app/Contents/SharedFrameworks/x", "read"),
        ("Users/me/notes", "read"),
        (f"Users/me/data/{ODD_NAME}/a", "write"),
        ("/dev/fd/63", "write"),
        ("/dev/null", "write"),
        ("etc/ssh/key", None),
        ("Users/me/.ssh/key", None),
        ("Users/me/data/other-workspace", None),
        ("var/folders/ab/cd/T/xcrun_db", None),
        ("tmp/file", None),
        ("/dev/ttys001", None),
        ("/System/Volumes/Data/Users/me/.ssh/key", None),
    ],
)
def test_files(mac, path, access):
    text = profile_of(mac)
    assert can(text, "file-read-data", mac / path) == bool(access)
    assert can(text, "file-write-data", mac / path) == (access == "write")
    assert can(text, "file-write-mode", mac / path) == (access == "write" and "dev" not in path)


def test_private_files_are_hidden_but_not_a_toolchain_among_them(mac, monkeypatch):
    etc = mac / "private/etc"
    (etc / "closed/bin").mkdir(parents=True)
    (etc / "closed").chmod(0o700)
    (etc / "token").touch(0o600)
    monkeypatch.setattr(toolchains, "_SYSTEM_FOLDERS", (str(mac / "etc"),))
    monkeypatch.setenv("PATH", str(mac / "etc/closed/bin"))
    found = toolchains.find_toolchains(())
    text = profile(Spec(cwd=mac, mounts=(), host_tools=found.folders, hidden=found.private), ())
    names = ("hosts", "token", "closed/key", "closed/bin/tool")
    readable = [name for name in names if can(text, "file-read-data", mac / "etc" / name)]
    assert readable == ["hosts", "closed/bin/tool"]


def test_only_loopback_is_reached_and_not_the_servers_that_were_there(mac):
    text = profile_of(mac, closed_ports=[5432])
    assert allows(text, "network-outbound", "tcp localhost:8000")
    assert allows(text, "network-bind", "tcp localhost:8000")
    resolver = "/private/var/run/mDNSResponder"
    for address in ("tcp localhost:5432", "tcp example.test:443", "udp localhost:53", resolver):
        assert not allows(text, "network-outbound", address)
        assert allows(profile_of(mac, network=True), "network-outbound", address)


@pytest.mark.parametrize("network", [False, True])
def test_unix_sockets_and_system_services_stay_closed(mac, network):
    text = profile_of(mac, network=network)
    assert allows(text, "network-bind", mac / "Users/me/data" / ODD_NAME / "socket")
    assert allows(text, "network-outbound", mac / "Users/me/data" / ODD_NAME / "socket")
    for socket in (mac / "Users/me/.ssh/agent", mac / "private/var/run/docker.sock"):
        assert not allows(text, "network-outbound", socket)
    for service in ("SecurityServer", "coreservices.launchservicesd", "pasteboard.1"):
        assert not allows(text, "mach-lookup", f"com.apple.{service}")
    assert allows(text, "mach-lookup", "com.apple.trustd.agent") == network
    with_hosts = profile_of(mac, hosts=HostPolicy(any_public=True))
    assert allows(with_hosts, "mach-lookup", "com.apple.trustd.agent")


def test_semaphores_work_and_other_processes_keep_their_environment_private(mac):
    text = profile_of(mac)
    assert allows(text, "ipc-posix-sem-create")
    assert allows(text, "sysctl-read", "hw.ncpu")
    assert not allows(text, "sysctl-read", "kern.procargs2")
    for operation in ("signal", "process-info-pidinfo"):
        assert allows(text, operation, "same-sandbox")
        assert not allows(text, operation, "others")
