"""A role defines an agent. The same role can serve as a teammate, a subagent or a reviewer."""

from dataclasses import dataclass, field
from typing import Any, Literal

BUILT_IN = "built-in"


@dataclass(frozen=True, kw_only=True)
class Role:
    name: str
    written_name: str = ""
    """This is the file's spelling, if it differs. Claude Code names the memory folder after it."""
    description: str
    prompt: str
    source: str = BUILT_IN
    mode: Literal["lead", "teammate", "local"] = "teammate"
    tools: tuple[str, ...] | None = None
    """Each is a gitteam tool, perhaps with a pattern: `Bash(git diff:*)`. None means all tools."""
    disallowed_tools: tuple[str, ...] = ()
    model: str | None = None
    """This is None if the file names no model or says `inherit`."""
    effort: str | None = None
    permission_mode: str = "default"
    max_turns: int | None = None
    scope: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    mcp_servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """A server with empty settings takes them from `.mcp.json`."""
    hooks: dict[str, Any] = field(default_factory=dict)
    memory: Literal["user", "project", "local"] | None = None
    background: bool = False
    isolation: Literal["worktree"] | None = None
    color: str | None = None
    initial_prompt: str | None = None
    agent: str | None = None
    command: str | None = None
    """With `agent: acp`, this command starts the agent."""
    sign_in: tuple[str, ...] = ()
    """An outside agent needs these files from the user's home folder to sign in."""
