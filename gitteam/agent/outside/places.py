"""Decides where an outside agent's program runs: in a sandbox of its own, or in the workspace."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gitteam.agent.base import Assignment
from gitteam.agent.outside.program_access import ProgramAccess, ProgramHosts
from gitteam.agent.outside.programs import Program
from gitteam.config import Config
from gitteam.events import EventLog
from gitteam.git.repo import Repo
from gitteam.guards.load import Guards
from gitteam.paths import TeamPaths
from gitteam.sandbox.choice import choose_sandbox
from gitteam.secrets import Secrets
from gitteam.workspace.approvals.asking import Approvals
from gitteam.workspace.base import Grants, Process
from gitteam.workspace.environment.host import Host
from gitteam.workspace.local import LocalWorkspace
from gitteam.workspace.running.commands import LocalProcess
from gitteam.workspace.running.watch import Watch


@dataclass(frozen=True, kw_only=True)
class ProgramPlace:
    spawn: Callable[[Sequence[str], Mapping[str, str]], Awaitable[Process]]
    cwd: str
    home: Path
    """The program's home, by its path outside the sandbox."""
    sockets: Path
    """A folder for sockets, which no other sandbox can open."""
    has_project: bool


@dataclass
class ProgramPlaces:
    repo: Repo
    config: Config
    secrets: Secrets
    events: EventLog
    _granted: list[tuple[Program, Grants]] = field(default_factory=list)

    def grants(self, program: Program, guards: Guards) -> Grants:
        """Make the grants for a task's workspace. It needs none unless the program runs in it."""
        is_on_this_machine = self.config.sandbox != "docker" and not self.config.cluster
        if not (program.keeps_own_tools and is_on_this_machine) or program.unkept_guard(guards):
            return Grants()
        grants = Grants(
            hosts=tuple(program.hosts(self.config)),
            read=(program.installation(),),
            write=(_new_socket_folder(), *program.shared_sign_ins().values()),
            home_files=tuple(name for name in program.sign_in_files if not os.path.isabs(name)),
        )
        self._granted.append((program, grants))
        return grants

    async def open(
        self, program: Program, assignment: Assignment, cleanup: AsyncExitStack
    ) -> ProgramPlace:
        workspace = assignment.workspace
        if isinstance(workspace, LocalWorkspace) and (program, workspace.grants) in self._granted:
            return ProgramPlace(
                spawn=workspace.spawn,
                cwd=workspace.root,
                home=workspace.home,
                sockets=workspace.grants.write[0],
                has_project=True,
            )
        return await self._open_sandbox(program, assignment.role.name, cleanup)

    def close(self) -> None:
        for _, grants in self._granted:
            shutil.rmtree(grants.write[0], ignore_errors=True)

    async def _open_sandbox(
        self, program: Program, role: str, cleanup: AsyncExitStack
    ) -> ProgramPlace:
        sockets = _new_socket_folder()
        cleanup.callback(shutil.rmtree, sockets, ignore_errors=True)
        host = await asyncio.to_thread(lambda: self._host)
        access = ProgramAccess(host, program, role)
        hosts = ProgramHosts(program, self.config, host.approvals)
        sandbox = await host.kind.start(await asyncio.to_thread(access.prepare, sockets, hosts))
        watch = Watch(access.home, host.caps, is_strict=False)
        cleanup.push_async_callback(watch.close)
        cleanup.push_async_callback(sandbox.stop)
        await watch.follow(sandbox)

        async def spawn(argv: Sequence[str], env: Mapping[str, str]) -> Process:
            variables = {**access.environment(), **env}
            return await LocalProcess.start(watch, argv, variables, self.secrets)

        return ProgramPlace(
            spawn=spawn, cwd=str(access.cwd), home=access.home, sockets=sockets, has_project=False
        )

    @cached_property
    def _host(self) -> Host:
        """The program is installed on this machine, so it cannot run in a container."""
        paths, config = TeamPaths(self.repo), self.config
        if config.sandbox == "docker":
            config = replace(config, sandbox="auto")
        kind, approvals = (
            choose_sandbox(paths, config, ()),
            Approvals.of(paths, config, self.events),
        )
        return Host(paths, config, self.secrets, kind, None, approvals)


def _new_socket_folder() -> Path:
    # Not under $TMPDIR, since the path of a socket holds only about 100 bytes.
    return Path(tempfile.mkdtemp(prefix="gitteam-mcp-", dir="/tmp")).resolve()
