"""Gives an outside agent a sandbox, a socket and its tools. Its SDK loads only when one runs."""

import asyncio
import shutil
import tempfile
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from gitteam.agent.base import Assignment, Outcome
from gitteam.agent.loop import Turn
from gitteam.agent.outside.driver import Driver, Launch
from gitteam.agent.outside.own_tools import FILE_AND_SHELL_TOOLS, WEB_TOOLS, OwnTools
from gitteam.agent.outside.programs import CLAUDE_CODE, Program, program_for
from gitteam.agent.outside.session import OutsideSession
from gitteam.agent.outside.turn import OutsideTurn
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.model.budget import Budget
from gitteam.model.errors import ModelError
from gitteam.roles.role import Role
from gitteam.workspace.base import Grants, Lease, Workspace, WorkspaceLost, Workspaces

_SOCKETS = "GITTEAM_SOCKETS"
_MANNERS = (
    "You run unattended, as a member of a gitteam team. The team's tools are on the MCP server "
    "`gitteam`. A call that ends your turn, such as Submit, may show as aborted: it went through."
)


class OutsideAgents:
    def __init__(
        self, repo: Repo, config: Config, budget: Budget, workspaces: Workspaces | None
    ) -> None:
        self._repo = repo
        self._config = config
        self._budget = budget
        self._workspaces = workspaces
        self._socket_folders: dict[str, Program] = {}

    def runs(self, role: Role) -> bool:
        return program_for(role, self._config) is not None

    def check(self, role: Role) -> None:
        """Raises GitteamError with the fix. The program is not started."""
        if not (program := program_for(role, self._config)):
            return
        if self._config.sandbox == "docker" or self._config.cluster:
            raise GitteamError(
                f"The agent `{program.name}` cannot run in a container or on a cluster.",
                'Set sandbox = "auto", or use the built-in agent.',
            )
        program.executable()
        program.check_sign_in(self._config)

    def describe(self, role: Role) -> str:
        """For the approval screen; empty for a role that the built-in loop runs."""
        if not (program := program_for(role, self._config)):
            return ""
        granted = ", ".join(["the network", *program.sign_in()])
        return f"{role.name} runs `{' '.join(program.command)}`, which is granted {granted}"

    def grants(self, role: Role) -> Grants:
        """For one workspace, in which the role's agent can then work with its own tools."""
        if not (program := program_for(role, self._config)):
            return Grants()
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

    async def run(self, turn: Turn) -> Outcome:
        """Run in the outside agent what `turn` would have run in the built-in loop."""
        program = program_for(turn.job.role, self._config)
        assert program
        given = {each.name: getattr(turn, each.name) for each in fields(turn) if each.init}
        given["setup"] = replace(turn.setup, model=program.name)
        return await OutsideTurn(
            **given,
            session=OutsideSession(turn.job, turn.transcript, self._budget, turn.events),
            seconds_left=self._config.agent_timeout,
            start=partial(self._start, program),
        ).run()

    async def close(self) -> None:
        for folder in self._socket_folders:
            shutil.rmtree(folder, ignore_errors=True)

    async def _start(self, program: Program, turn: OutsideTurn) -> Driver:
        from gitteam.agent.outside.mcp_server import member_socket, tool_server

        job, frozen = turn.job, turn.transcript.setup
        setup = frozen if frozen and frozen.model == program.name else turn.setup
        try:
            workspace, folder = await self._place(program, turn)
        except WorkspaceLost:
            raise
        except GitteamError as error:
            raise ModelError(str(error)) from None
        names = [tool["name"] for tool in setup.tools]
        own = self._own_tools(job, names) if workspace is job.workspace else []
        turn.own_tools = OwnTools(turn.toolbox, own)
        # Tools that the API itself runs have no schema.
        served = [
            tool for tool in setup.tools if tool["name"] not in own and "input_schema" in tool
        ]
        socket = member_socket(tool_server(served, turn.call), folder)
        launch = Launch(
            program=program,
            workspace=workspace,
            system=f"{setup.system}\n\n{_MANNERS}",
            model=job.role.model or job.default_model or self._config.model,
            effort=job.role.effort,
            own_tools=own,
            relay=await turn.cleanup.enter_async_context(socket),
            cleanup=turn.cleanup,
        )
        return _driver_for(launch, turn)

    async def _place(self, program: Program, turn: OutsideTurn) -> tuple[Workspace, Path]:
        """The job's workspace if it was granted to this agent, else a read-only checkout."""
        job = turn.job
        if job.workspace:
            # The variable travels with the grants, through any kind of workspace.
            folder = (await job.workspace.run(f'printf %s "${_SOCKETS}"', timeout=60)).output
            if self._socket_folders.get(folder) == program:
                return job.workspace, Path(folder)
        if not self._workspaces:
            raise ModelError(f"{program.name} needs a sandbox to run in, and there is none here.")
        grants = self.grants(job.role)
        turn.cleanup.callback(shutil.rmtree, grants.write[0], ignore_errors=True)
        commit = getattr(job.files, "commit", None) or await self._head()
        lease = Lease(purpose="agent", commit=commit, read_only=True, grants=grants)
        workspace = await self._workspaces.open(lease)
        turn.cleanup.push_async_callback(workspace.close)
        return workspace, grants.write[0]

    async def _head(self) -> str:
        return await asyncio.to_thread(self._repo.git.run, "rev-parse", "HEAD")

    def _own_tools(self, job: Assignment, names: list[str]) -> list[str]:
        web = WEB_TOOLS if self._config.network else ()
        listed = {entry.partition("(")[0] for entry in job.role.tools or ()}
        return [
            *(name for name in FILE_AND_SHELL_TOOLS if name in names),
            *(name for name in web if name in listed),
        ]


def _driver_for(launch: Launch, turn: OutsideTurn) -> Driver:
    if launch.program.name == CLAUDE_CODE:
        from gitteam.agent.outside.claude_code import ClaudeCode

        return ClaudeCode(launch, turn)
    from gitteam.agent.outside.acp_agent import AcpAgent

    return AcpAgent(launch, turn)
