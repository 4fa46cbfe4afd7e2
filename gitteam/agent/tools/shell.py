"""The Bash tool."""

from functools import partial

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.text import clipped
from gitteam.workspace.base import Workspace

LONGEST_OUTPUT = 30_000


class BashArguments(BaseModel):
    command: str
    timeout: float | None = Field(None, gt=0, description="milliseconds")


def shell_tool(workspace: Workspace, longest_seconds: float) -> Tool[BashArguments]:
    return Tool(
        "Bash",
        "Run a command in a new shell at the repository root, in a sandbox, with no terminal and "
        f"at most {longest_seconds:g} s. Start a server with `cmd >/tmp/log 2>&1 &`.",
        BashArguments,
        partial(_bash, workspace, longest_seconds),
        writes=True,
    )


async def _bash(workspace: Workspace, longest: float, arguments: BashArguments) -> ToolResult:
    seconds = min(arguments.timeout / 1000, longest) if arguments.timeout else longest
    result = await workspace.run(arguments.command, timeout=seconds)
    output = clipped(result.output.rstrip(), LONGEST_OUTPUT)
    if result.ok:
        return ToolResult(output or "(no output)")
    if result.timed_out:
        status = f"Timed out after {seconds:g} s, and was stopped."
    else:
        status = "Killed by a signal." if result.killed else f"Exit code {result.exit_code}."
    return ToolResult(f"{output}\n{status}".lstrip("\n"), is_error=True)
