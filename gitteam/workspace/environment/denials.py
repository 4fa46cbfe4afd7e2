"""Recognises output which shows that the sandbox made a command fail, and suggests a grant."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gitteam.config import CONFIG_FILE, Config
from gitteam.git.command import Git, GitFailed
from gitteam.git.index import tracked_files
from gitteam.sandbox.network.sockets import listening_sockets
from gitteam.workspace.environment.dependencies import DEPENDENCY_FOLDERS
from gitteam.workspace.environment.host import absolute_path
from gitteam.workspace.environment.toolchains import find_toolchains

_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|failure in name resolution|name or service not known"
    r"|could not resolve|\bENOTFOUND|EAI_AGAIN|dns error|no such host|dial udp"
    r"|UnknownHostException",
    re.IGNORECASE,
)
_REFUSED = re.compile(r"refused|failed to connect|couldn't connect", re.IGNORECASE)
_PORT = re.compile(r"""(?:port[ =]|[\d\]t]:|\d/|', )(\d{2,5})\b""")
_NO_FILE = re.compile(
    r"no such file|not found|\bENOENT|permission denied|EACCES|not permitted|cannot open"
    r"|can't open|does not exist",
    re.IGNORECASE,
)
_NO_WRITING = re.compile(r"read-only file system|EROFS", re.IGNORECASE)
_NO_PROGRAM = re.compile(r"([\w.+-]+): (?:command )?not found")
_NO_VARIABLE = re.compile(r"KeyError|not set|unset|unbound|required|missing|undefined", re.I)
_NO_LOGIN = re.compile(r"\bE?40[13]\b|unauthorized|authentication (required|failed)", re.I)
_PATH = re.compile(r"""['"`‘]([^'"`’\n]+)['"`’]|([\w.~/@+-]*[./][\w./@+-]*\w)""")  # noqa: RUF001
_WORKSPACE_PATH = re.compile(r"/gitteam/(home)/(.*)|.*/\d+/(home|tree)/(.*)")
_ALWAYS_VISIBLE = (Path("/dev"), Path("/proc"))


def explain_denial(
    output: str, *, config: Config, root: Path, sandbox: str, stage: str = "ci"
) -> str | None:
    """Say which grant would fix the failure, or return None if the sandbox seems not at fault."""
    lines = output.splitlines()
    reasons = _missing_variables(lines, config)
    if sandbox != "none":
        reasons += _missing_programs(lines) + _network_denials(output, config, stage)
    for line in lines:
        reasons += _file_denials(line[:1000], config, root, confined=sandbox != "none")
    if stage == "setup" and _NO_LOGIN.search(output):
        reasons.append(
            "Set-up has none of your registry credentials. Grant them to it alone, as in "
            f"{_grant('setup_read', '~/.npmrc')}, or with `setup_env`."
        )
    if sandbox in ("kernel", "none") and re.search("ddress already in use|EADDRINUSE", output):
        reasons.append(
            "Workspaces may share this machine's ports. Derive the port from $GITTEAM_SLOT, "
            "or list it in `ports` so that they take turns."
        )
    return reasons[0] if reasons else None


def _grant(key: str, value: object) -> str:
    return f"`{key} = {json.dumps([value], ensure_ascii=False)}` in {CONFIG_FILE}"


def _missing_variables(lines: list[str], config: Config) -> list[str]:
    errors = " ".join(filter(_NO_VARIABLE.search, lines))
    withheld = os.environ.keys() - {*config.env, "PATH", "HOME", "USER", "LANG", "TERM", "PWD"}
    return [
        f"The sandbox does not pass on ${name}. Grant it with {_grant('env', name)}."
        for name in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", errors)
        if name in withheld
    ]


def _missing_programs(lines: list[str]) -> list[str]:
    missing = (name for line in lines for name in _NO_PROGRAM.findall(line))
    return [
        f"The sandbox cannot see {path}. Grant it with {_grant('read', _shorten(path.parent))}."
        for path in (Path(found).resolve() for found in map(shutil.which, missing) if found)
        if not _is_visible(path)
    ]


def _network_denials(output: str, config: Config, stage: str) -> list[str]:
    if config.network or stage == "setup":
        return []
    refusals = " ".join(filter(_REFUSED.search, output.splitlines()))
    reasons = [
        f"The sandbox cannot reach port {port} of this machine. Grant it with "
        f"{_grant('ports', port)}, or start the server in each workspace with `services`."
        for port in map(int, _PORT.findall(refusals))
        if port not in config.host_ports and any(listening_sockets(port))
    ]
    if _NO_NETWORK.search(output):
        reasons.append(
            "Only set-up has the network. Move the download into `setup`, "
            f"or set `network = true` in {CONFIG_FILE}."
        )
    return reasons


def _file_denials(line: str, config: Config, root: Path, *, confined: bool) -> Iterator[str]:
    if not (_NO_FILE.search(line) or _NO_WRITING.search(line)):
        return
    for path in (_path_on_host(quoted or bare, root) for quoted, bare in _PATH.findall(line)):
        exists = os.path.exists(path)
        if path.is_relative_to(root):
            name = str(path.relative_to(root))
            with suppress(GitFailed):
                if exists and not tracked_files(Git(root), [name]):
                    yield _explain_uncommitted(name)
        elif not confined or path in root.parents:
            continue
        elif exists and not _is_visible(path) and _shorten(path) not in config.read:
            yield f"The sandbox cannot see {path}. Grant it with {_grant('read', _shorten(path))}."
        elif _NO_WRITING.search(line) or ("denied" in line and not exists):
            yield f"The sandbox cannot write to {path}. Use the workspace, $HOME or $TMPDIR."


def _explain_uncommitted(name: str) -> str:
    if set(name.split("/")).isdisjoint(DEPENDENCY_FOLDERS):
        return f"{name} is not committed. Commit it, or grant it with {_grant('copy', name)}."
    return f"{name} was not lent to the workspace. Have `setup` in {CONFIG_FILE} install it."


def _path_on_host(text: str, root: Path) -> Path:
    if match := _WORKSPACE_PATH.fullmatch(text):
        folder, rest = (group for group in match.groups() if group is not None)
        return (Path.home() if folder == "home" else root) / rest
    return absolute_path(root, text.replace("\0", ""))


def _is_visible(path: Path) -> bool:
    return any(map(path.is_relative_to, find_toolchains(()).folders + _ALWAYS_VISIBLE))


def _shorten(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)
