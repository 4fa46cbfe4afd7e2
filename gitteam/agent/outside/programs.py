"""Describes an outside agent: how it starts, what it needs, and when it may not run."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from gitteam.agent.outside.clouds import Cloud
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.guards.load import Guards
from gitteam.sandbox.hosts.policy import HostPattern
from gitteam.secrets.vendors import users_file
from gitteam.workspace.files.tree import is_within

CLAUDE_CODE = "claude-code"
A_DAY_IN_MS = 86_400_000
"""The agent's time-out for gitteam's tools. It is long because they have their own."""
_URL_VARIABLE = re.compile(r"\w*BASE_URL|AWS_ENDPOINT_URL\w*")


@dataclass(frozen=True, kw_only=True)
class Program:
    name: str
    command: tuple[str, ...] = ()
    package: str = ""
    how_to_sign_in: str = ""
    sign_in_files: tuple[str, ...] = ()
    """Relative to the home folder."""
    key_variables: tuple[str, ...] = ()
    """Variables that sign it in, in place of the files."""
    auth_methods: Mapping[str, str] = field(default_factory=dict)
    """Maps a sign-in file or variable to the ACP method that makes the agent use it."""
    other_variables: tuple[str, ...] = ()
    """Other variables that it takes from the user's environment. `*` stands for any text."""
    env: Mapping[str, str] = field(default_factory=dict)
    vendor_hosts: tuple[str, ...] = ()
    cloud: Cloud | None = None
    keeps_own_tools: bool = True
    """gitteam cannot turn its file and shell tools off, so its model can reach its sign-in."""
    needs_model: bool = False
    """If no model is set, it would send the code to a provider that the user never chose."""
    forgets_when_stopped: bool = False
    """It drops a prompt that was cancelled, and all its steps, from its session."""

    def executable(self) -> Path:
        if found := shutil.which(os.path.expanduser(self.command[0])):
            path = Path(found).absolute()
            return path if _virtual_environment(path) else path.resolve()
        fix = "Install it, or correct the command."
        if self.package:
            fix = f"Install it: npm install --global {self.package}"
        raise GitteamError(
            f"The agent `{self.name}` needs the program `{self.command[0]}`, which is not on PATH.",
            fix,
        )

    def installation(self) -> Path:
        """Return the path that it must be able to read, which includes its dependencies."""
        executable = self.executable()
        packages = [folder for folder in executable.parents if folder.name == "node_modules"]
        if packages:
            return packages[-1]
        return _virtual_environment(executable) or executable

    def environment(self) -> dict[str, str]:
        patterns = self.key_variables + self.other_variables
        if self.cloud:
            patterns += (self.cloud.switch, *self.cloud.variables)
        names = (name for name in os.environ if any(fnmatchcase(name, each) for each in patterns))
        return {name: os.environ[name] for name in names} | dict(self.env)

    def hosts(self, config: Config) -> list[str]:
        """List its vendor's hosts, and those of the base URLs that it is given."""
        vendors = self.cloud.hosts if self.cloud else self.vendor_hosts
        names = filter(_URL_VARIABLE.fullmatch, (*self.environment(), *config.env))
        configured = (host for name in names for host in _host_of(os.environ.get(name, "")))
        return list(dict.fromkeys((*vendors, *configured)))

    def sign_in(self) -> list[str]:
        """Name the sign-in files and variables that exist and will be passed to it."""
        files = [_shown(name) for name in self.sign_in_files if os.path.exists(users_file(name))]
        variables = (*self.key_variables, *([self.cloud.switch] if self.cloud else []))
        return files + [f"${name}" for name in variables if os.environ.get(name)]

    def copied_sign_ins(self) -> list[str]:
        shared = self.shared_sign_ins()
        return [name for name in self.sign_in_files if not is_within(name, *shared)]

    def shared_sign_ins(self) -> dict[str, Path]:
        """Map those that it uses in place to their paths: folders, and files outside the home."""
        paths = {name: users_file(name) for name in self.sign_in_files}
        return {name: path for name, path in paths.items() if os.path.isabs(name) or path.is_dir()}

    def check(self, config: Config) -> None:
        """Raise GitteamError if it is not installed or not signed in. It is not started."""
        self.executable()
        # A granted variable may be a sign-in that only the agent knows of.
        may_have_another = config.env and self.name != CLAUDE_CODE
        if not self.how_to_sign_in or self.sign_in() or may_have_another:
            return
        if self.name == CLAUDE_CODE and sys.platform == "darwin":
            raise GitteamError(
                "Claude Code keeps its sign-in in the keychain, which a sandbox cannot use without "
                "getting all your other passwords too.",
                "Run `claude setup-token`, and export the token as CLAUDE_CODE_OAUTH_TOKEN.",
            )
        raise GitteamError(
            f"The agent `{self.name}` is not signed in: "
            f"there is no {_shown(self.sign_in_files[0])}.",
            f"Run `{self.how_to_sign_in}`, or set {self.key_variables[0]}.",
        )

    def unkept_guard(self, guards: Guards) -> str:
        """Describe a guard that its own tools would get past, if they could see the project."""
        is_skipped = f"agent {self.name}" in guards.skipped
        return guards.first_tool_guard if self.keeps_own_tools and not is_skipped else ""

    def check_guards(self, guards: Guards, config: Config) -> None:
        """Raise GitteamError if no sandbox would keep its own tools from getting past a guard."""
        if config.sandbox == "none" and (guard := self.unkept_guard(guards)):
            raise GitteamError(
                f"The agent `{self.name}` reads files and runs commands without asking gitteam, "
                f"so with no sandbox it cannot be held to this guard: {guard}",
                "Choose a sandbox, use the built-in agent, claude-code or opencode, or add "
                f'"agent {self.name}" to `skip_guards` in the config.',
            )


def _shown(name: str) -> str:
    path = users_file(name)
    return f"~/{name}" if path == Path.home() / name and not os.path.isabs(name) else str(path)


def _host_of(url: str) -> Iterator[str]:
    """Yield the host with its port, which grants it even at a private address."""
    with suppress(ValueError):  # The program itself reports a URL that it cannot use.
        parts = urlsplit(url)
        entry = parts.netloc.rpartition("@")[2]
        if not parts.port:
            entry += ":80" if parts.scheme == "http" else ":443"
        HostPattern.parse(entry)
        yield entry


def _virtual_environment(executable: Path) -> Path | None:
    root = executable.parent.parent
    return root if (root / "pyvenv.cfg").exists() else None
