"""Runs a turn in an outside agent, giving it a sandbox, its sign-in and its tools."""

from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial

from gitteam.agent.base import Outcome
from gitteam.agent.loop import Turn
from gitteam.agent.outside.driver import Driver, Launch
from gitteam.agent.outside.own_tools import FILE_AND_SHELL_TOOLS, WEB_TOOLS, OwnTools
from gitteam.agent.outside.places import ProgramPlace, ProgramPlaces
from gitteam.agent.outside.programs import CLAUDE_CODE, Program
from gitteam.agent.outside.session import OutsideSession
from gitteam.agent.outside.sign_in import signed_in
from gitteam.agent.outside.turn import OutsideTurn
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.model.budget import Budget
from gitteam.model.errors import ModelError
from gitteam.workspace.base import WorkspaceLost

_TEAM_RULES = (
    "You run unattended, as a member of a gitteam team. The team's tools are on the MCP server "
    "`gitteam`. A call that ends your turn, such as Submit, may show as aborted: it went through."
)
_AWAY_FROM_THE_PROJECT = (
    "Your own working folder is empty and is not the project. Only the tools of that server can "
    "read the repository, change it or run commands in it. Give them relative paths."
)


@dataclass
class OutsideAgents:
    config: Config
    budget: Budget
    places: ProgramPlaces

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

    async def _make_driver(
        self, program: Program, own_tools: OwnTools, cleanup: AsyncExitStack, turn: OutsideTurn
    ) -> Driver:
        # The MCP and ACP SDKs are slow to import, so they load only when an outside agent runs.
        from gitteam.agent.outside.mcp_server import member_socket, tool_server

        assignment, tools = turn.assignment, turn.prefix.tools
        try:
            place = await self.places.open(program, assignment, cleanup)
            sign_in = signed_in(program, place.home, turn.secrets, turn.events)
            await cleanup.enter_async_context(sign_in)
        except WorkspaceLost:
            raise
        except GitteamError as error:
            raise ModelError(str(error)) from None
        own_tools.enable(self._own_tool_names(place, turn))
        # Tools that the API itself runs have no schema.
        served = [t for t in tools if t["name"] not in own_tools.names and "input_schema" in t]
        socket = member_socket(tool_server(served, turn.call), place.sockets)
        rules = _TEAM_RULES if place.has_project else f"{_TEAM_RULES} {_AWAY_FROM_THE_PROJECT}"
        launch = Launch(
            program=program,
            place=place,
            system=f"{turn.prefix.system}\n\n{rules}",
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

    def _own_tool_names(self, place: ProgramPlace, turn: Turn) -> list[str]:
        """Name the own tools that the agent may use. gitteam serves the rest."""
        defined = {tool["name"] for tool in turn.prefix.tools}
        if turn.toolbox.guards.agent.current.policy.hides_files:
            defined -= {"Grep", "Glob"}
        names = [name for name in FILE_AND_SHELL_TOOLS if place.has_project and name in defined]
        if self.config.network:
            listed = {entry.partition("(")[0] for entry in turn.assignment.role.tools or ()}
            names += [name for name in WEB_TOOLS if name in listed]
        return names
