"""The Bash tool."""

from functools import partial

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.config import Config
from gitteam.workspace.base import CommandResult, Workspace
from gitteam.workspace.environment.denials import refused_ports
from gitteam.workspace.environment.withheld import explain_withheld, grant_line


class BashArguments(BaseModel):
    command: str
    timeout: float | None = Field(None, gt=0, description="milliseconds")

    def seconds(self, config: Config) -> float:
        longest = config.command_timeout
        return min(self.timeout / 1000, longest) if self.timeout else longest


def shell_tool(workspace: Workspace, config: Config) -> Tool[BashArguments]:
    return Tool(
        "Bash",
        "Run a command in a new shell at the repository root, in a sandbox, with no terminal and "
        f"at most {config.command_timeout:g} s. Start a server with `cmd >$TMPDIR/log 2>&1 &`.",
        BashArguments,
        partial(_bash, workspace, config),
        writes=True,
    )


async def _bash(workspace: Workspace, config: Config, arguments: BashArguments) -> ToolResult:
    result = await workspace.run(arguments.command, timeout=arguments.seconds(config))
    return command_answer(result, config, arguments)


def command_answer(result: CommandResult, config: Config, arguments: BashArguments) -> ToolResult:
    """Word a command's result for the model, with the grant that it may have lacked."""
    output = result.output.rstrip()
    for port in refused_ports(output, config, arguments.command):
        output += (
            f"\nPort {port} is open on the person's machine, but is not granted to the sandbox. "
            f"Only the person can grant it, with {grant_line('ports', port)}. Or start a server "
            "of your own."
        )
    if result.ok:
        return ToolResult(output or "(no output)")
    if result.timed_out:
        status = f"Timed out after {arguments.seconds(config):g} s, and was stopped."
    else:
        status = "Killed by a signal." if result.killed else f"Exit code {result.exit_code}."
    if not result.refusals and (withheld := explain_withheld(output, config)):
        status += f"\n{withheld} Only the person can do that."
    return ToolResult(f"{output}\n{status}".lstrip("\n"), is_error=True)
