"""Recognises a failure that the sandbox or the machine caused, and says what would fix it."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path

from gitteam.config import CONFIG_FILE, Config
from gitteam.git.command import Git, GitFailed
from gitteam.git.index import tracked_files
from gitteam.sandbox.network.sockets import listening_sockets
from gitteam.workspace.approvals.policy import granted_hosts
from gitteam.workspace.approvals.refusals import refusals_in
from gitteam.workspace.environment.dependencies import DEPENDENCY_FOLDERS
from gitteam.workspace.environment.host import absolute_path
from gitteam.workspace.environment.toolchains import Toolchains, find_toolchains
from gitteam.workspace.environment.withheld import explain_withheld, grant_line

_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|failure in name resolution|name or service not known"
    r"|could not resolve|\bENOTFOUND|EAI_AGAIN|dns error|no such host|dial udp"
    r"|UnknownHostException",
    re.IGNORECASE,
)
_REFUSED = re.compile(r"refused|failed to connect|couldn't connect", re.IGNORECASE)
_PORT = re.compile(r"""(?:port[ =]|[\d\]t]:|\d/|', )(\d{2,5})\b""")
_PORT_ARGUMENT = re.compile(r"\b\d{4,5}\b")
_NO_FILE = re.compile(
    r"no such file|not found|\bENOENT|permission denied|EACCES|not permitted|cannot open"
    r"|can't open|does not exist",
    re.IGNORECASE,
)
_NO_WRITING = re.compile(r"read-only file system|EROFS", re.IGNORECASE)
_NO_PROGRAM = re.compile(
    r"(?:sh|\d): ([\w.+-]++): (?:command )?not found|sh: command not found: ([\w.+-]+)"
    r"|\b(?:make(?:\[\d+\])?|env): \W?([\w.+-]++)\W?: (?:No such file|(?:Command )?not found)"
    r"|\bspawn(?:Sync)? ([\w.+-]++) ENOENT|exec: \"([\w.+-]++)\": executable file not found"
    r"|linker `([\w.+-]++)` not found|python[\d.]*+: No module named ([\w.]+)"
)
_PROXY_FAILED = re.compile(
    r"ProxyError|proxyconnect|resolve proxy|connect to proxy|tunnel(ing)? (connection|socket|error)"
    r"|tunnel failed|proxy authentication|\bE407\b",
    re.IGNORECASE,
)
_NOT_TRUSTED = re.compile(
    r"certificate.verify.failed|unable to get local issuer|self.signed.cert|UnknownIssuer"
    r"|signed by unknown authority",
    re.IGNORECASE,
)
_REPORTING_PROGRAM = re.compile(r"^\S+: (?=can't open file )")
_QUOTED_OR_WORD = re.compile(r"""['"`\u2018]([^'"`\u2018\u2019\n]++)['"`\u2019]|([\w.~/@+-]+)""")
_WORKSPACE_PATH = re.compile(r"/gitteam/(home)/(.*)|.*/\d+/(home|tree)/(.*)")
_ALWAYS_VISIBLE = (Path("/dev"), Path("/proc"))


def explain_denial(
    output: str, *, config: Config, root: Path, sandbox: str, stage: str = "ci"
) -> str | None:
    """Say what would fix the failure, or return None if it seems to be the project's own."""
    toolchains = cache(partial(find_toolchains, ()))
    reasons = chain(
        filter(None, [" ".join(refusals_in(output))]),
        _missing_programs(output, toolchains, confined=sandbox != "none"),
        filter(None, [explain_withheld(output, config, stage)]),
        _download_failures(output) if stage == "setup" else (),
        _network_denials(output, config) if sandbox != "none" else (),
        *(
            _file_denials(line[:1000], config, root, toolchains, confined=sandbox != "none")
            for line in output.splitlines()
        ),
        _port_clashes(output) if sandbox in ("kernel", "none") else (),
    )
    return next(reasons, None)


def _missing_programs(
    output: str, toolchains: Callable[[], Toolchains], *, confined: bool
) -> Iterator[str]:
    for name in map("".join, _NO_PROGRAM.findall(output)):
        found = shutil.which(name)
        if found and confined and not _is_visible(path := Path(found).resolve(), toolchains()):
            grant = grant_line("read", _shorten(path.parent))
            yield f"The sandbox cannot see {path}. Grant it with {grant}."
        else:
            yield (
                f"`{name}` is not installed where the command runs. Install it, have `setup` "
                f"install it, or set `ci` in {CONFIG_FILE} to a command that does not need it."
            )


def _download_failures(output: str) -> Iterator[str]:
    if _PROXY_FAILED.search(output):
        yield "Set-up could not get through the proxy. Check its address and login in $HTTPS_PROXY."
    if _NOT_TRUSTED.search(output):
        yield (
            "Set-up does not trust a server's certificate. Name your organisation's certificates "
            "in $SSL_CERT_FILE, or for Node in $NODE_EXTRA_CA_CERTS."
        )
    if _NO_NETWORK.search(output):
        yield (
            "Set-up could not reach a server. Check this machine's connection. A program that "
            f"ignores $HTTPS_PROXY needs `network = true` in {CONFIG_FILE}."
        )


def refused_ports(output: str, config: Config, command: str = "") -> list[int]:
    """List the ports of this machine that a command could not reach for lack of a grant."""
    lines = (line for line in output.splitlines() if not refusals_in(line))
    refusals = " ".join(filter(_REFUSED.search, lines))
    if not refusals or config.network or config.sandbox == "none":
        return []
    # Python's error, for one, does not name the port.
    named = dict.fromkeys(map(int, _PORT.findall(refusals) or _PORT_ARGUMENT.findall(command)))
    granted = (*config.host_ports, *granted_hosts(config).loopback_ports)
    return [each for each in named if each not in granted and any(listening_sockets(each))]


def _network_denials(output: str, config: Config) -> Iterator[str]:
    if config.network:
        return
    for port in refused_ports(output, config):
        yield (
            f"The sandbox cannot reach port {port} of this machine. Grant it with "
            f"{grant_line('ports', port)}, or start the server in each workspace with `services`."
        )
    if _NO_NETWORK.search(output):
        yield (
            "The sandbox reaches other hosts only through the proxy in $HTTPS_PROXY. Make the "
            "download use that proxy and run in `setup`, "
            f"or set `network = true` in {CONFIG_FILE}."
        )


def _port_clashes(output: str) -> Iterator[str]:
    if re.search("ddress already in use|EADDRINUSE", output):
        yield (
            "Workspaces may share this machine's ports. Derive the port from $GITTEAM_SLOT, "
            "or list it in `ports` so that they take turns."
        )


def _file_denials(
    line: str, config: Config, root: Path, toolchains: Callable[[], Toolchains], *, confined: bool
) -> Iterator[str]:
    if not (_NO_FILE.search(line) or _NO_WRITING.search(line)):
        return
    for path in (_path_on_host(text, root) for text in _paths_in(line)):
        exists = os.path.exists(path)
        if path.is_relative_to(root):
            name = str(path.relative_to(root))
            with suppress(GitFailed):
                if exists and not tracked_files(Git(root), [name]):
                    yield _explain_uncommitted(name)
        elif not confined or path in root.parents:
            continue
        elif exists and not _is_visible(path, toolchains()) and _shorten(path) not in config.read:
            grant = grant_line("read", _shorten(path))
            yield f"The sandbox cannot see {path}. Grant it with {grant}."
        elif _NO_WRITING.search(line) or ("denied" in line and not exists):
            yield f"The sandbox cannot write to {path}. Use the workspace, $HOME or $TMPDIR."


def _paths_in(line: str) -> Iterator[str]:
    for quoted, word in _QUOTED_OR_WORD.findall(_REPORTING_PROGRAM.sub("", line)):
        if quoted or re.search(r"[./]", word := word.rstrip(".~/@+-")):
            yield quoted or word


def _explain_uncommitted(name: str) -> str:
    if set(name.split("/")).isdisjoint(DEPENDENCY_FOLDERS):
        return f"{name} is not committed. Commit it, or grant it with {grant_line('copy', name)}."
    return f"{name} was not lent to the workspace. Have `setup` in {CONFIG_FILE} install it."


def _path_on_host(text: str, root: Path) -> Path:
    if match := _WORKSPACE_PATH.fullmatch(text):
        folder, rest = (group for group in match.groups() if group is not None)
        return (Path.home() if folder == "home" else root) / rest
    return absolute_path(root, text.replace("\0", ""))


def _is_visible(path: Path, toolchains: Toolchains) -> bool:
    if any(map(path.resolve().is_relative_to, toolchains.private)):
        return False
    return any(map(path.is_relative_to, toolchains.folders + _ALWAYS_VISIBLE))


def _shorten(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)
