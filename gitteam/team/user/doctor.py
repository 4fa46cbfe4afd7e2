"""Every check that a run depends on, each on its own, so that one failure hides no other."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from gitteam.agent.wiring import open_agents, open_workspaces
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.gate.candidate import check_signing
from gitteam.gate.ci import CI
from gitteam.hooks.runner import load_hooks
from gitteam.review.panel import panel_roles
from gitteam.secrets import Secrets
from gitteam.storage import private_dir
from gitteam.team.run import preflight
from gitteam.team.run.wiring import TeamParts, needed_roles
from gitteam.team.state.run_info import active_run, last_run
from gitteam.text import plural
from gitteam.workspace.environment.detect import with_detected

_LEAST_FREE_BYTES = 500 * 2**20


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    text: str
    fix: str = ""


async def diagnose(parts: TeamParts, *, run_ci: bool) -> list[Check]:
    config = await asyncio.to_thread(with_detected, parts.config, parts.paths.repo.root)

    def blocking(check: Callable[[TeamParts], str]) -> Callable[[], Awaitable[str]]:
        return partial(asyncio.to_thread, check, parts)

    checks: dict[str, Callable[[], Awaitable[str]]] = {
        "git": blocking(_git),
        "target": blocking(_target),
        "identity": blocking(_identity),
        "roles": blocking(_roles),
        "credentials": partial(_credentials, parts),
        "sandbox": partial(_sandbox, parts, config),
        "ci": partial(_ci, parts, config, run_ci),
        "state": blocking(_state),
        "disk": blocking(_disk),
    }
    return [await _attempt(name, check) for name, check in checks.items()]


async def _attempt(name: str, check: Callable[[], Awaitable[str]]) -> Check:
    try:
        return Check(name, True, await check())
    except GitteamError as error:
        return Check(name, False, error.problem, error.fix)
    except OSError as error:
        return Check(name, False, str(error), "Check that folder's owner, rights and free space.")


def _git(parts: TeamParts) -> str:
    preflight.check_git(parts.paths.repo)
    return parts.paths.repo.git.run("version")


def _target(parts: TeamParts) -> str:
    return preflight.choose_target(parts.paths.repo, parts.config)


def _identity(parts: TeamParts) -> str:
    check_signing(parts.paths.repo)
    return parts.paths.repo.git.run("var", "GIT_COMMITTER_IDENT").rsplit(" ", 2)[0]


def _roles(parts: TeamParts) -> str:
    needed_roles(parts)
    hooks = load_hooks(parts.paths.repo.root)
    if problems := [*parts.roles.problems, *hooks.problems]:
        raise GitteamError("\n".join(problems), "Mend those files; the others still load.")
    return f"{plural(len(parts.roles.all()), 'role')}, {plural(len(hooks.hooks), 'hook')}"


async def _credentials(parts: TeamParts) -> str:
    needed = await asyncio.to_thread(needed_roles, parts)
    needed += panel_roles(parts.roles, parts.config.lenses)
    async with open_agents(
        parts.paths,
        parts.config,
        parts.roles,
        EventLog(),
        run_id="doctor",
        needed=needed,
        with_workspaces=False,
    ):
        return "found; no model was called to try them"


async def _sandbox(parts: TeamParts, config: Config) -> str:
    workspaces = await open_workspaces(parts.paths, config, Secrets())
    await workspaces.close()
    return workspaces.sandbox


async def _ci(parts: TeamParts, config: Config, run_ci: bool) -> str:
    preflight.check_ci_is_known(config)
    if not run_ci:
        return f"`{config.ci}` (not run)"
    repo, target = parts.paths.repo, _target(parts)
    tip = preflight.start_of(repo, target)
    workspaces = await open_workspaces(parts.paths, config, Secrets.granted(config, repo.root))
    try:
        ci = CI(parts.paths, config, workspaces, EventLog())
        run = await ci.run(tip, repo.git.run("rev-parse", f"{tip}^{{tree}}"))
    finally:
        await workspaces.close()
    if not run.ok:
        raise preflight.red_base(repo, config, workspaces.sandbox, target, run)
    return f"`{config.ci}` is green on {target}"


def _state(parts: TeamParts) -> str:
    tasks = parts.board.tasks()
    for member in parts.mailbox.members():
        parts.mailbox.unread(member)
    if problems := [*parts.board.problems, *parts.mailbox.problems]:
        raise GitteamError("\n".join(problems), "`gitteam task edit ID` repairs a task.")
    summary = f"{plural(sum(not task.finished for task in tasks.values()), 'open task')}"
    if run := active_run(parts.paths):
        return f"{summary}; a run is active (process {run.pid})"
    if (run := last_run(parts.paths)) and not run.finished:
        return f"{summary}; the last run did not finish, and `gitteam run` carries it on"
    return summary


def _disk(parts: TeamParts) -> str:
    folders = (parts.paths.repo.common_dir, private_dir(parts.paths.workspaces))
    free, folder = min((shutil.disk_usage(folder).free, folder) for folder in folders)
    if free < _LEAST_FREE_BYTES:
        raise GitteamError(
            f"Only {free // 2**20} MiB is free at {folder}.",
            "`gitteam clean` frees idle workspaces; GITTEAM_HOME moves them.",
        )
    return f"{free // 2**30} GiB free"
