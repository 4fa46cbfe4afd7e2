"""Runs a turn in an outside agent, giving it a sandbox, a socket and its tools."""

import asyncio
import shutil
import tempfile
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gitteam.agent.base import Assignment, Outcome
from gitteam.agent.loop import Turn
from gitteam.agent.outside.driver import Driver, Launch
from gitteam.agent.outside.own_tools import FILE_AND_SHELL_TOOLS, WEB_TOOLS, OwnTools
from gitteam.agent.outside.programs import CLAUDE_CODE, Program
from gitteam.agent.outside.session import OutsideSession
from gitteam.agent.outside.turn import OutsideTurn
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.refs import rev_parse
from gitteam.git.repo import Repo
from gitteam.model.budget import Budget
from gitteam.model.errors import ModelError
from gitteam.workspace.base import Grants, Lease, Workspace, WorkspaceLost, Workspaces

_SOCKETS = "GITTEAM_SOCKETS"
_TEAM_RULES = (
    "You run unattended, as a member of a gitteam team. The team's tools are on the MCP server "
    "`gitteam`. A call that ends your turn, such as Submit, may show as aborted: it went through."
)


@dataclass
class OutsideAgents:
    repo: Repo
    config: Config
    budget: Budget
    workspaces: Workspaces | None
    _socket_folders: dict[str, Program] = field(default_factory=dict)

    def grants(self, program: Program) -> Grants:
        """Make the grants for one workspace, in which the agent can then use its own tools."""
        installation = program.installation()
        # Not under $TMPDIR, since the path of a socket holds only about 100 bytes.
        folder = Path(tempfile.mkdtemp(prefix="gitteam-mcp-", dir="/tmp")).resolve()
        self._socket_folders[str(folder)] = program
        return Grants(
            network=True,
            read=(installation,),
            write=(folder,),
            home_files=tuple(map(Path, program.sign_in_files)),
            env={_SOCKETS: str(folder)},
        )

    async def run(self, program: Program, turn: Turn) -> Outcome:
        """Run in the outside agent what `turn` would have run in the built-in loop."""
        turn = replace(turn, new_prefix=replace(turn.new_prefix, model=program.name))
        own_tools = OwnTools(turn.toolbox)
        async with AsyncExitStack() as cleanup:
            return await OutsideTurn(
                **vars(turn),
                session=OutsideSession(turn.transcript.path),
                own_tools=own_tools,
                budget=self.budget,
                seconds_left=self.config.agent_timeout,
                cleanup=cleanup,
                make_driver=partial(self._make_driver, program, own_tools, cleanup),
            ).run()

    async def close(self) -> None:
        for folder in self._socket_folders:
            shutil.rmtree(folder, ignore_errors=True)

    async def _make_driver(
        self, program: Program, own_tools: OwnTools, cleanup: AsyncExitStack, turn: OutsideTurn
    ) -> Driver:
        # The MCP and ACP SDKs are slow to import, so they load only when an outside agent runs.
        from gitteam.agent.outside.mcp_server import member_socket, tool_server

        assignment, tools = turn.assignment, turn.prefix.tools
        try:
            workspace, folder = await self._open_workspace(program, assignment, cleanup)
        except WorkspaceLost:
            raise
        except GitteamError as error:
            raise ModelError(str(error)) from None
        if workspace is assignment.workspace:
            own_tools.enable(self._own_tool_names(program, turn))
        # Tools that the API itself runs have no schema.
        served = [t for t in tools if t["name"] not in own_tools.names and "input_schema" in t]
        socket = member_socket(tool_server(served, turn.call), folder)
        launch = Launch(
            program=program,
            workspace=workspace,
            system=f"{turn.prefix.system}\n\n{_TEAM_RULES}",
            model=assignment.model or self.config.model,
            effort=assignment.role.effort,
            own_tools=own_tools.names,
            mcp_command=await cleanup.enter_async_context(socket),
            cleanup=cleanup,
        )
        if program.name == CLAUDE_CODE:
            from gitteam.agent.outside.claude_code import ClaudeCode

            return ClaudeCode(launch, turn)
        from gitteam.agent.outside.acp_agent import AcpAgent

        return AcpAgent(launch, turn)

    async def _open_workspace(
        self, program: Program, assignment: Assignment, cleanup: AsyncExitStack
    ) -> tuple[Workspace, Path]:
        """Return the workspace for the program to run in, and the folder for its socket.

        That is the assignment's workspace if it has the program's grants, else a read-only one.
        """
        if workspace := assignment.workspace:
            # The variable is part of the grants, so this works in any kind of workspace.
            folder = (await workspace.run(f'printf %s "${_SOCKETS}"', timeout=60)).output
            if self._socket_folders.get(folder) == program:
                return workspace, Path(folder)
        if not self.workspaces:
            raise ModelError(f"{program.name} needs a sandbox to run in, and there is none here.")
        grants = self.grants(program)
        cleanup.callback(shutil.rmtree, grants.write[0], ignore_errors=True)
        if not (commit := getattr(assignment.files, "commit", None)):
            commit = await asyncio.to_thread(rev_parse, self.repo.git, "HEAD")
        lease = Lease(purpose="agent", commit=commit, read_only=True, grants=grants)
        workspace = await self.workspaces.open(lease)
        cleanup.push_async_callback(workspace.close)
        return workspace, grants.write[0]

    def _own_tool_names(self, program: Program, turn: Turn) -> list[str]:
        """Name the own tools that the agent may use. gitteam serves the rest."""
        role, guards = turn.assignment.role, turn.toolbox.guards.agent.current
        if guards.first_tool_guard and program.env_without_tools:
            return []
        defined = {tool["name"] for tool in turn.prefix.tools}
        if guards.policy.hides_files:
            defined -= {"Grep", "Glob"}
        names = [name for name in FILE_AND_SHELL_TOOLS if name in defined]
        if self.config.network:
            listed = {entry.partition("(")[0] for entry in role.tools or ()}
            names += [name for name in WEB_TOOLS if name in listed]
        return names
