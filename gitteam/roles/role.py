"""A role: one definition that can serve as a teammate, a subagent or a reviewer."""

from dataclasses import dataclass, field
from typing import Any, Literal

Mode = Literal["lead", "teammate", "local"]
BUILT_IN = "built-in"


@dataclass(frozen=True, kw_only=True)
class Role:
    name: str
    written_name: str = ""
    """Its file's spelling, where that differs. Claude Code names the memory folder by it."""
    description: str
    prompt: str
    source: str = BUILT_IN
    mode: Mode = "teammate"
    tools: tuple[str, ...] | None = None
    """Under gitteam's names, patterns such as `Bash(git diff:*)` kept. None means all."""
    disallowed_tools: tuple[str, ...] = ()
    model: str | None = None
    """None for `inherit` too."""
    effort: str | None = None
    permission_mode: str = "default"
    max_turns: int | None = None
    scope: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    mcp_servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """A server with no settings is only named: `.mcp.json` has them."""
    hooks: dict[str, Any] = field(default_factory=dict)
    memory: Literal["user", "project", "local"] | None = None
    background: bool = False
    isolation: Literal["worktree"] | None = None
    color: str | None = None
    initial_prompt: str | None = None
    agent: str | None = None
    command: str | None = None
    """What starts the agent, for `agent: acp`."""
    sign_in: tuple[str, ...] = ()
    """Files in the home folder that its outside agent needs."""
