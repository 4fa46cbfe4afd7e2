"""The outside agents that gitteam knows: how each starts, and where it keeps its sign-in."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.guards.load import Guards
from gitteam.roles.role import Role
from gitteam.text import did_you_mean

BUILTIN = "builtin"
CLAUDE_CODE = "claude-code"
A_DAY_IN_MS = 86_400_000
"""The agent's time-out for gitteam's tools. It is long because they have their own."""


@dataclass(frozen=True, kw_only=True)
class Program:
    name: str
    command: tuple[str, ...] = ()
    package: str = ""
    how_to_sign_in: str = ""
    sign_in_files: tuple[str, ...] = ()
    """Relative to the home folder. gitteam checks that they exist, and never opens them."""
    key_variables: tuple[str, ...] = ()
    """Variables that sign it in, in place of the files."""
    auth_methods: Mapping[str, str] = field(default_factory=dict)
    """Maps a sign-in file or variable to the ACP method that makes the agent use it."""
    other_variables: tuple[str, ...] = ()
    """Other variables that it takes from the user's environment."""
    env: Mapping[str, str] = field(default_factory=dict)
    env_without_tools: Mapping[str, str] = field(default_factory=dict)
    """Variables that turn its own file and shell tools off."""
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

    def environment(self, *, own_tools: bool) -> dict[str, str]:
        names = self.key_variables + self.other_variables
        inherited = {name: os.environ[name] for name in names if name in os.environ}
        return {**inherited, **self.env, **({} if own_tools else self.env_without_tools)}

    def sign_in(self) -> list[str]:
        """Name the sign-in files and variables that exist and will be passed to it."""
        files = [f"~/{name}" for name in self.sign_in_files if (Path.home() / name).exists()]
        return files + [f"${name}" for name in self.key_variables if os.environ.get(name)]

    def check(self, config: Config) -> None:
        """Raise GitteamError if it cannot run. It is not started."""
        if config.sandbox == "docker" or config.cluster:
            raise GitteamError(
                f"The agent `{self.name}` cannot run in a container or on a cluster.",
                'Set sandbox = "auto", or use the built-in agent.',
            )
        self.executable()
        in_keychain = self.name == CLAUDE_CODE and sys.platform == "darwin"
        # A granted variable may be a sign-in that only the agent knows of.
        if self.how_to_sign_in and not (self.sign_in() or config.env or in_keychain):
            raise GitteamError(
                f"The agent `{self.name}` is not signed in: there is no ~/{self.sign_in_files[0]}.",
                f"Run `{self.how_to_sign_in}`, or set {self.key_variables[0]}.",
            )

    def check_guards(self, guards: Guards) -> None:
        """Raise GitteamError if it has tools of its own that would get past the guards."""
        can_be_held = self.name == CLAUDE_CODE or bool(self.env_without_tools)
        skip = f"agent {self.name}"
        if (guard := guards.first_tool_guard) and not (can_be_held or skip in guards.skipped):
            raise GitteamError(
                f"The agent `{self.name}` reads files and runs commands without asking gitteam, "
                f"so it cannot be held to this guard: {guard}",
                f'Use the built-in agent, claude-code or opencode, or add "{skip}" to '
                "`skip_guards` in the config.",
            )


def _virtual_environment(executable: Path) -> Path | None:
    root = executable.parent.parent
    return root if (root / "pyvenv.cfg").exists() else None


def _opencode_config(permission: str) -> dict[str, str]:
    own_tools = ("read", "list", "glob", "grep", "edit", "bash")
    config = {
        "permission": {"*": "deny", "gitteam_*": "allow", **dict.fromkeys(own_tools, permission)},
        "experimental": {"mcp_timeout": A_DAY_IN_MS},
        "snapshot": False,
    }
    return {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}


_PRESETS = (
    Program(
        name=CLAUDE_CODE,
        command=("claude",),
        package="@anthropic-ai/claude-code",
        how_to_sign_in="claude auth login",
        sign_in_files=(".claude/.credentials.json",),
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        other_variables=("ANTHROPIC_BASE_URL",),
        env={
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # Its home is shared with whoever holds the workspace next.
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            # gitteam supplies CLAUDE.md, from a commit that the change under review cannot edit.
            "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "MCP_TOOL_TIMEOUT": str(A_DAY_IN_MS),
        },
    ),
    Program(
        name="codex",
        command=("codex-acp",),
        package="@agentclientprotocol/codex-acp",
        how_to_sign_in="codex login",
        sign_in_files=(".codex/auth.json",),
        key_variables=("OPENAI_API_KEY", "CODEX_API_KEY"),
        auth_methods={"$OPENAI_API_KEY": "api-key", "$CODEX_API_KEY": "api-key"},
        # The mode in which it asks before it writes.
        env={"NO_BROWSER": "1", "INITIAL_AGENT_MODE": "read-only"},
    ),
    Program(
        name="gemini",
        command=("gemini", "--acp"),
        package="@google/gemini-cli",
        how_to_sign_in="gemini",
        sign_in_files=(".gemini/oauth_creds.json", ".gemini/google_accounts.json"),
        key_variables=("GEMINI_API_KEY",),
        auth_methods={"~/.gemini/oauth_creds.json": "oauth-personal"},
        other_variables=("GOOGLE_CLOUD_PROJECT", "GOOGLE_GEMINI_BASE_URL"),
        # It starts no MCP server in a folder that it does not trust.
        env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        forgets_when_stopped=True,
    ),
    Program(
        name="opencode",
        command=("opencode", "acp"),
        package="opencode-ai",
        how_to_sign_in="opencode auth login",
        sign_in_files=(".local/share/opencode/auth.json",),
        key_variables=("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENCODE_API_KEY"),
        other_variables=("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"),
        env={
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            **_opencode_config("ask"),
        },
        env_without_tools=_opencode_config("deny"),
        needs_model=True,
    ),
    Program(name="acp"),
)


def program_for(role: Role, config: Config) -> Program | None:
    """Return the outside agent that runs the role, or None if the built-in loop does."""
    name = role.agent or config.agent
    if name == BUILTIN:
        return None
    presets = {preset.name: preset for preset in _PRESETS}
    if name not in presets:
        raise GitteamError(
            f"The role `{role.name}` is to run on `{name}`, and there is no such agent.",
            f"{did_you_mean(name, presets)}The agents are: {', '.join([BUILTIN, *presets])}.",
        )
    preset = presets[name]
    command_line = role.command or (config.agent_command if name == "acp" else None)
    try:
        command = tuple(shlex.split(command_line or "")) or preset.command
    except ValueError as error:
        raise GitteamError(f"The agent's command `{command_line}` is broken: {error}.") from None
    if not command:
        raise GitteamError(
            f"The role `{role.name}` is to run on `acp`, but no command starts that agent.",
            "Set `command` in the role, or `agent_command` in the config.",
        )
    files = (*preset.sign_in_files, *(path.removeprefix("~/") for path in role.sign_in))
    return replace(preset, command=command, sign_in_files=files)
