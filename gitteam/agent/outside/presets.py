"""The outside agents that gitteam knows, and which of them runs a role."""

import json
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gitteam.agent.outside.clouds import chosen_cloud
from gitteam.agent.outside.programs import A_DAY_IN_MS, CLAUDE_CODE, Program
from gitteam.agent.tools.toolbox import LONGEST_RESULT
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.model.vendors import names_vendor
from gitteam.roles.role import Role
from gitteam.secrets.vendors import CLAUDE_SIGN_IN, CODEX_SIGN_IN, GEMINI_SIGN_IN, OPENCODE_SIGN_IN
from gitteam.text import did_you_mean
from gitteam.workspace.environment.withheld import grant_line

BUILTIN = "builtin"

_ANTHROPIC_HOSTS = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com")
_OPENAI_HOSTS = ("api.openai.com", "auth.openai.com", "chatgpt.com")
_GOOGLE_HOSTS = (
    *("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"),
    *("oauth2.googleapis.com", "www.googleapis.com"),
)
_OPENCODE_CONFIG = {
    # gitteam itself stops an agent that repeats a call, which OpenCode calls a doom loop.
    "permission": {"*": "deny", "gitteam_*": "allow", "doom_loop": "allow"},
    "experimental": {"mcp_timeout": A_DAY_IN_MS},
    "snapshot": False,
    "tool_output": {"max_lines": LONGEST_RESULT, "max_bytes": 4 * LONGEST_RESULT},
}

_PRESETS = (
    Program(
        name=CLAUDE_CODE,
        command=("claude",),
        package="@anthropic-ai/claude-code",
        how_to_sign_in="claude auth login",
        sign_in_files=(CLAUDE_SIGN_IN,),
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        other_variables=(
            "ANTHROPIC_BASE_URL",
            "ANTHROPIC_CUSTOM_HEADERS",
            "ANTHROPIC_DEFAULT_*_MODEL",
        ),
        env={
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # Its home is shared with other teammates and reviewers.
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            # gitteam supplies CLAUDE.md, from a commit that the change under review cannot edit.
            "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "MCP_TOOL_TIMEOUT": str(A_DAY_IN_MS),
            "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": str(A_DAY_IN_MS),
            # It would put a longer result in a file, which it has no tool to read.
            "MAX_MCP_OUTPUT_TOKENS": str(LONGEST_RESULT),
        },
        vendor_hosts=_ANTHROPIC_HOSTS,
        keeps_own_tools=False,
    ),
    Program(
        name="codex",
        command=("codex-acp",),
        package="@agentclientprotocol/codex-acp",
        how_to_sign_in="codex login",
        sign_in_files=(CODEX_SIGN_IN,),
        key_variables=("OPENAI_API_KEY", "CODEX_API_KEY"),
        other_variables=("OPENAI_BASE_URL",),
        auth_methods={"$OPENAI_API_KEY": "api-key", "$CODEX_API_KEY": "api-key"},
        # The mode in which it asks before it writes.
        env={"NO_BROWSER": "1", "INITIAL_AGENT_MODE": "read-only"},
        vendor_hosts=_OPENAI_HOSTS,
    ),
    Program(
        name="gemini",
        command=("gemini", "--acp"),
        package="@google/gemini-cli",
        how_to_sign_in="gemini",
        sign_in_files=(GEMINI_SIGN_IN, ".gemini/google_accounts.json"),
        key_variables=("GEMINI_API_KEY",),
        auth_methods={f"~/{GEMINI_SIGN_IN}": "oauth-personal"},
        other_variables=("GOOGLE_CLOUD_PROJECT", "GOOGLE_GEMINI_BASE_URL"),
        # It starts no MCP server in a folder that it does not trust.
        env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        vendor_hosts=_GOOGLE_HOSTS,
        forgets_when_stopped=True,
    ),
    Program(
        name="opencode",
        command=("opencode", "acp"),
        package="opencode-ai",
        how_to_sign_in="opencode auth login",
        sign_in_files=(OPENCODE_SIGN_IN,),
        key_variables=("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENCODE_API_KEY"),
        other_variables=("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"),
        env={
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "OPENCODE_CONFIG_CONTENT": json.dumps(_OPENCODE_CONFIG),
        },
        vendor_hosts=(
            "opencode.ai",
            "*.opencode.ai",
            "models.dev",
            *_ANTHROPIC_HOSTS,
            *_OPENAI_HOSTS,
        ),
        keeps_own_tools=False,
        needs_model=True,
    ),
    Program(name="acp"),
)


def program_for(role: Role, config: Config) -> Program | None:
    """Return the outside agent that runs the role, or None if the built-in loop does."""
    name = role.agent or config.agent
    # Only the built-in loop knows a name such as `openai:NAME`.
    if name == BUILTIN or names_vendor(role.model):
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
    listed = (path.removeprefix("~/").removeprefix(f"{Path.home()}/") for path in role.sign_in)
    files = tuple(dict.fromkeys((*preset.sign_in_files, *listed)))
    cloud = chosen_cloud() if name == CLAUDE_CODE else None
    return replace(preset, command=command, sign_in_files=files, cloud=cloud)


def check_model_name(program: Program, name: str) -> None:
    if names_vendor(name):
        raise GitteamError(
            f"The agent `{program.name}` does not know the model `{name}`.",
            'Use `agent = "builtin"`, or set `model` to a name that this agent knows.',
        )


def check_teammates(roles: Iterable[Role], config: Config) -> None:
    """Raise GitteamError if a role's outside agent needs the user's trust to take tasks."""
    for role in roles:
        program = program_for(role, config)
        if program and program.keeps_own_tools and program.name not in config.trusted_agents:
            line = grant_line("trusted_agents", *config.trusted_agents, program.name)
            raise GitteamError(
                f"The role `{role.name}` cannot take tasks on `{program.name}`. That agent runs "
                "commands itself, so they could read its sign-in and send it away.",
                f"Use the built-in agent, claude-code or opencode. Or accept that with {line}.",
            )
