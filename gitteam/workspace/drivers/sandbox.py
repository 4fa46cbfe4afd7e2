"""A sandbox for one driver. It has the repository's files, but no network, key or real home."""

import asyncio
import os
import re
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gitteam.config import Config, load_config
from gitteam.errors import GitteamError
from gitteam.git.command import Git
from gitteam.git.config import set_config
from gitteam.git.driver_commands import named_paths
from gitteam.git.drivers import COMMIT_VARIABLE, FOLDER_VARIABLE
from gitteam.git.objects import object_format
from gitteam.git.repo import Repo, init_repository
from gitteam.git.worktrees import reset_files
from gitteam.paths import TeamPaths
from gitteam.sandbox.base import Child, Mount, Sandbox, SandboxKind, Spec, Stdio
from gitteam.sandbox.caps.limits import ResourceUsage
from gitteam.sandbox.choice import choose_sandbox
from gitteam.sandbox.unconfined import Unconfined
from gitteam.secrets import Secrets
from gitteam.workspace.drivers.runner import unopened_files
from gitteam.workspace.environment.dependencies import DEPENDENCY_FOLDERS
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.tree import Tree

_CHECK_SECONDS = 0.25
_COMMAND_OR_KEY = re.compile(r"\.(clean|smudge|process|required)$|(key|pass\w*|salt|secret|token)$")


@dataclass(frozen=True)
class DriverSandbox:
    sandbox: Sandbox
    usage: ResourceUsage
    checkout: Path
    files: Path
    env: dict[str, str]
    timeout: float

    async def run(self, command: str, stdio: Stdio, *, timed: bool = True) -> int:
        # A script that is named by its path in the checkout is taken from `files` too.
        dependencies = "|".join(map(re.escape, DEPENDENCY_FOLDERS))
        in_checkout = rf"{re.escape(str(self.checkout))}/(?!({dependencies})/)"
        command = re.sub(in_checkout, lambda _: f"{self.files}/", command)
        # With -u, a key in a variable that the sandbox withheld is an error and not an empty key.
        child = await self.sandbox.spawn(["/bin/sh", "-uc", command], self.env, stdio)
        try:
            return await asyncio.wait_for(self._wait(child), self.timeout if timed else None)
        except TimeoutError:
            raise GitteamError(f"It did not finish in {self.timeout:g} s.") from None

    async def _wait(self, child: Child) -> int:
        exited = asyncio.ensure_future(child.wait())
        while not (await asyncio.wait([exited], timeout=_CHECK_SECONDS))[0]:
            if breach := await self.usage.check(None):
                raise GitteamError(breach.explain(self.usage.caps))
        return exited.result()

    def names_a_withheld_file(self, errors: str) -> bool:
        home = self.env["HOME"]
        outside = errors.replace(f"{home}/.git/", ".git/").replace(home, str(Path.home()))
        return any(unopened_files(outside, self.checkout))


@asynccontextmanager
async def open_sandbox(checkout: Path, commands: Iterable[str]) -> AsyncIterator[DriverSandbox]:
    repo = Repo.discover(checkout)
    dependencies = [checkout / name for name in DEPENDENCY_FOLDERS if (checkout / name).is_dir()]
    host = _inspect_host(repo, commands)
    with ExitStack() as cleanup:
        home = Path(tempfile.mkdtemp(prefix="gitteam-driver-")).resolve()
        cleanup.callback(Tree(home.parent).remove, home.name)
        _make_git_folder(repo, home)
        files, mounts = _files_and_mounts(host, home, dependencies)
        readable = [*dependencies, *host.existing(host.config.read)]
        spec = Spec(
            cwd=files,
            mounts=(Mount(home, home, "write"), *mounts, *(Mount(p, p) for p in readable)),
            host_tools=host.tools,
            hidden=host.paths_to_hide(readable),
        )
        sandbox = await host.kind.start(spec)
        try:
            env = _environment(host, home, files)
            usage = await sandbox.limit(host.caps)
            yield DriverSandbox(sandbox, usage, checkout, files, env, host.config.command_timeout)
        finally:
            await sandbox.stop()


def _inspect_host(repo: Repo, commands: Iterable[str]) -> Host:
    # A sandbox shows what is installed on PATH, so this adds the programs that are named in full.
    named = (path for command in commands for path in named_paths(command, repo.root))
    folders = [path.parent for path in named if path.parent.name == "bin"]
    folders += [repo.root / ".venv/bin", repo.root / "node_modules/.bin"]
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), *map(str, folders)])
    paths, config = TeamPaths(repo), replace(load_config(repo.root), setup="")
    return Host(paths, config, Secrets(), _sandbox_kind(paths, config), None)


def _sandbox_kind(paths: TeamPaths, config: Config) -> SandboxKind:
    """The user's filters are installed on this machine, and not in a Docker image."""
    try:
        return choose_sandbox(paths, replace(config, sandbox="auto"), ())
    except GitteamError:
        if config.sandbox == "none":
            return Unconfined()
        raise


def _make_git_folder(repo: Repo, home: Path) -> None:
    """Let the command ask git for the top folder, or for a setting such as nbstripout's."""
    git = Git(home)
    init_repository(git, object_format(repo.git))
    for key, value in repo.settings.items():
        if key.startswith("filter.") and not _COMMAND_OR_KEY.search(key):
            set_config(git, key, value)


def _files_and_mounts(host: Host, home: Path, dependencies: list[Path]) -> tuple[Path, list[Mount]]:
    commit, folder = os.environ.get(COMMIT_VARIABLE), os.environ.get(FOLDER_VARIABLE)
    if commit or not folder:
        files = home / "files"
        _check_out_unfiltered(host.repo, commit or host.repo.head(), files)
        for each in dependencies:
            if not os.path.lexists(files / each.name):
                (files / each.name).symlink_to(each)
        return files, []
    # It is read-only, because git on the host is reading it.
    files = Path(folder)
    mounts = [Mount(files, files)]
    for each in dependencies if host.kind.can_mount else ():
        if Tree(files).is_folder(each.name) and not os.listdir(files / each.name):
            mounts.append(Mount(each, files / each.name))
    return files, mounts


def _check_out_unfiltered(repo: Repo, commit: str, folder: Path) -> None:
    folder.mkdir()
    settings = ["core.sparseCheckout=false", "core.splitIndex=false", "core.symlinks=true"]
    for driver in repo.drivers:
        if driver.section == "filter":
            settings += [f"{driver.key(stage)}=" for stage in ("process", "smudge", "required")]
    git = Git(folder, tuple(settings)).with_env(
        GIT_DIR=str(repo.common_dir),
        GIT_WORK_TREE=str(folder),
        GIT_INDEX_FILE=str(folder.with_name(".git") / "index"),
        # `gitteam review` keeps new objects outside the repository.
        GIT_OBJECT_DIRECTORY=os.getenv("GIT_OBJECT_DIRECTORY", str(repo.common_dir / "objects")),
    )
    reset_files(git, commit)


def _environment(host: Host, home: Path, files: Path) -> dict[str, str]:
    path = [files / ".venv/bin", files / "node_modules/.bin", *host.toolchains.path]
    passed_on = ("LANG", "TZ", "USER", *host.config.env)
    return {
        **dict(host.toolchains.env),
        **{name: os.environ[name] for name in passed_on if name in os.environ},
        "PATH": os.pathsep.join(map(str, path)),
        "HOME": str(home),
        "GIT_DIR": str(home / ".git"),
        "GIT_WORK_TREE": str(files),
        "GIT_CONFIG_NOSYSTEM": "1",
    }
