"""Works out the files, hosts and variables of the sandbox that holds only an agent's program.

It has nothing of the project, so nothing that an agent wrote can run in it or configure it.
"""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from gitteam.agent.outside.programs import Program
from gitteam.agent.outside.sign_in import link_in_home
from gitteam.config import Config
from gitteam.paths import data_home
from gitteam.sandbox.base import Mount, Spec
from gitteam.sandbox.hosts.policy import Destination, HostPolicy
from gitteam.secrets.vendors import users_file
from gitteam.storage import private_dir
from gitteam.workspace.approvals.asking import Approvals
from gitteam.workspace.approvals.policy import SandboxHosts
from gitteam.workspace.approvals.refusals import host_refusal
from gitteam.workspace.base import Refusal
from gitteam.workspace.environment.access import SAFE_VARIABLE
from gitteam.workspace.environment.host import Host


class ProgramHosts(SandboxHosts):
    """Asks the person at once, since the program runs on. Its next try gets their answer."""

    def __init__(self, program: Program, config: Config, approvals: Approvals) -> None:
        super().__init__(approvals, [*program.hosts(config), *config.hosts], setup=False)
        self._program = program

    async def allows(self, destination: Destination) -> bool:
        if await super().allows(destination):
            return True
        await self._approvals.report([self._describe(destination)])
        return False

    def _describe(self, destination: Destination) -> Refusal:
        refusal = host_refusal(destination.entry, private=destination.private)
        return replace(refusal, text=f"The agent `{self._program.name}`: {refusal.text}")


class ProgramAccess:
    def __init__(self, host: Host, program: Program, role: str) -> None:
        self._host, self._program = host, program
        credentials = program.cloud.paths() if program.cloud else []
        self._granted = host.existing([*credentials, *host.config.read])
        self.cwd = data_home() / "agents/empty"
        self.home = data_home() / "agents" / self._name_of_home(role)

    def prepare(self, sockets: Path, hosts: HostPolicy) -> Spec:
        """Make the folders, and return the spec of a sandbox that has them. This blocks."""
        host, config = self._host, self._host.config
        private_dir(self.cwd)
        link_in_home(private_dir(self.home), self._home_links())
        read = [self.cwd, self._program.installation(), *self._granted]
        write = [self.home, sockets, *host.existing(self._program.shared_sign_ins().values())]
        return Spec(
            cwd=self.cwd,
            mounts=(
                *(Mount(path, path) for path in read),
                *(Mount(path, path, "write") for path in write),
            ),
            host_tools=host.tools,
            hidden=host.paths_to_hide(read + write),
            network=config.network,
            hosts=hosts,
            upstream=host.registries.upstream,
            ports=config.host_ports,
        )

    def environment(self) -> dict[str, str]:
        host, config = self._host, self._host.config
        names = (*filter(SAFE_VARIABLE.fullmatch, os.environ), *config.env)
        path = (each for each in host.toolchains.path if not each.is_relative_to(host.checkout))
        return {
            **dict(host.toolchains.env),
            **host.registries.env,
            **host.registries.proxies,
            **{name: os.environ[name] for name in names if name in os.environ},
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.home),
        }

    def _name_of_home(self, role: str) -> str:
        """Programs with the same sign-in share a home, and so take turns to refresh it.

        One whose model can write to its home shares it only within one role of one project.
        """
        program = self._program
        owner = (self._host.checkout, role) if program.keeps_own_tools else ()
        parts = (*map(users_file, program.sign_in_files), *self._home_links(), *owner)
        digest = hashlib.sha256(os.fsencode("\0".join(map(str, parts)))).hexdigest()
        return f"{program.name}-{digest[:12]}"

    def _home_links(self) -> dict[str, Path]:
        """Return the granted paths in the user's home, which the program looks for in its own."""
        home, checkout = Path.home(), self._host.checkout
        sign_ins = [home / name for name in self._program.sign_in_files]
        return {
            str(path.relative_to(home)): path
            for path in self._granted
            if home in path.parents
            and checkout not in path.parents
            and not any(each.is_relative_to(path) for each in sign_ins)
        }
