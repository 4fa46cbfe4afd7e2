"""`gitteam doctor`: runs each check on its own, so that one failure hides no other."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from gitteam.agent.wiring import open_workspaces
from gitteam.config import Config
from gitteam.errors import Damaged, GitteamError
from gitteam.events import EventLog
from gitteam.gate.candidate import check_can_commit
from gitteam.gate.ci import CI, WorkspaceRunner, ci_command
from gitteam.git.config import identity, version_text
from gitteam.git.project_files import CheckoutFiles
from gitteam.git.refs import tree_of
from gitteam.guards.load import load_guards
from gitteam.model.choice import claude_or
from gitteam.review.judges import judges
from gitteam.roles.role import BUILT_IN, Role
from gitteam.secrets import Secrets
from gitteam.storage import private_dir
from gitteam.team.start import preflight
from gitteam.team.start.commands import settle_commands
from gitteam.team.start.opening import check_agents
from gitteam.team.start.parts import TeamParts, configured_roles, needed_roles
from gitteam.team.state.run_info import active_run, last_run
from gitteam.team.user.damage.search import check_for_damage
from gitteam.team.user.model_probe import Prober, probes_for
from gitteam.text import cost_text, plural
from gitteam.workspace.environment.detect.choice import with_detected
from gitteam.workspace.files.commit_hooks import find_hooks
from gitteam.workspace.pool import Pool

_LEAST_FREE_BYTES = 500 * 2**20


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    text: str
    fix: str = ""


async def diagnose(
    team: TeamParts, *, run_ci: bool, live: bool, try_forge: Callable[[], str]
) -> list[Check]:
    config = await asyncio.to_thread(with_detected, team.config, team.paths)
    checks: dict[str, Callable[[], Awaitable[str]]] = {
        "git": partial(asyncio.to_thread, _git, team),
        "target": partial(asyncio.to_thread, _target, team),
        "identity": partial(asyncio.to_thread, _identity, team),
        "commit hooks": partial(asyncio.to_thread, _commit_hooks, team),
        "roles": partial(asyncio.to_thread, _roles, team),
        "credentials": partial(_credentials, team),
        "sandbox": partial(_sandbox, team, config),
        "ci": partial(_ci, team, config, run_ci),
        "state": partial(asyncio.to_thread, _state, team),
        "disk": partial(asyncio.to_thread, _disk, team),
    }
    results = [await _attempt(name, check) for name, check in checks.items()]
    if live:
        results += await _models(team)
        results.append(await _attempt("forge", partial(asyncio.to_thread, try_forge)))
    return results


async def _attempt(name: str, check: Callable[[], Awaitable[str]]) -> Check:
    try:
        return Check(name, True, await check())
    except GitteamError as error:
        return Check(name, False, error.problem, error.fix)
    except OSError as error:
        return Check(name, False, str(error), "Check that folder's owner, rights and free space.")


def _git(team: TeamParts) -> str:
    preflight.check_git(team.paths.repo)
    return version_text(team.paths.repo.git)


def _target(team: TeamParts) -> str:
    return preflight.choose_target(team.paths.repo, team.config)


def _identity(team: TeamParts) -> str:
    check_can_commit(team.paths.repo)
    return identity(team.paths.repo.git, "COMMITTER") or ""


def _commit_hooks(team: TeamParts) -> str:
    found = find_hooks(team.paths.repo)
    if found.problem:
        raise GitteamError(found.problem, "Install the hooks, or correct or unset core.hooksPath.")
    names = ", ".join(hook.name for hook in found.hooks) or "none"
    return "\n".join([names, *found.remarks])


def _needed_roles(team: TeamParts) -> list[Role]:
    try:
        return needed_roles(team)
    except Damaged:  # The check of the state reports a damaged board.
        return configured_roles(team)


def _roles(team: TeamParts) -> str:
    _needed_roles(team)
    guards = load_guards(CheckoutFiles(team.paths.repo.root), team.config)
    guards.check_hooks()
    if problems := [*team.roles.problems, *guards.problems]:
        raise GitteamError("\n".join(problems), "Fix those files; the others still load.")
    found = {
        "role": team.roles.all(),
        "hook": guards.hooks.hooks,
        "rule": guards.policy.restrictions,
    }
    return ", ".join(plural(len(items), noun) for noun, items in found.items())


async def _credentials(team: TeamParts) -> str:
    await check_agents(team, await asyncio.to_thread(_needed_roles, team))
    return "found; only `gitteam doctor --live` tries them"


async def _models(team: TeamParts) -> list[Check]:
    repo, config, roles = team.paths.repo, team.config, team.roles
    try:
        # A role that no task needs runs as a subagent, which falls back if Claude has no key.
        own = [
            replace(role, model=claude_or(role.model, config.model, config))
            for role in roles.all()
            if role.model and role.source != BUILT_IN
        ]
        needed = await asyncio.to_thread(_needed_roles, team)
        probes = probes_for([*needed, *judges(roles, config), *own], config)
    except GitteamError as error:
        return [Check("model", False, error.problem, error.fix)]
    prober = Prober(repo, config)
    checks = [await _attempt("model", partial(prober.try_model, *each)) for each in probes.items()]
    if prober.cost_usd or prober.unpriced_tokens:
        total = cost_text(prober.cost_usd, prober.unpriced_tokens)
        checks.append(Check("cost", True, f"{total} in all"))
    return checks


async def _sandbox(team: TeamParts, config: Config) -> str:
    workspaces = await open_workspaces(team.paths, config, Secrets())
    await workspaces.close()
    return workspaces.describe_sandbox() if isinstance(workspaces, Pool) else workspaces.sandbox


async def _ci(team: TeamParts, config: Config, run_ci: bool) -> str:
    if not run_ci:
        return f"`{ci_command(config)}` (not run){preflight.not_run(config)}"
    find_tip = partial(preflight.tip_of_target, team.paths.repo, team.config)
    config = await settle_commands(team.paths, team.config, team.events, find_tip, afresh=True)
    command = ci_command(config)
    repo, target = team.paths.repo, _target(team)
    tip = preflight.start_of(repo, target)
    workspaces = await open_workspaces(team.paths, config, Secrets.from_config(config, repo.root))
    try:
        ci = CI(team.paths, config, WorkspaceRunner(config, workspaces), EventLog())
        run = await ci.run(tip, tree_of(repo.git, tip))
    finally:
        await workspaces.close()
    if not run.ok:
        raise preflight.red_base(repo, config, workspaces.sandbox, target, run)
    return f"`{command}` is green on {target}{preflight.not_run(config)}"


def _state(team: TeamParts) -> str:
    check_for_damage(team.paths)
    tasks = team.board.tasks()
    for member in team.mailbox.members():
        team.mailbox.unread(member)
    if problems := [*team.board.problems, *team.mailbox.problems]:
        raise GitteamError("\n".join(problems), "`gitteam task edit ID` repairs a task.")
    summary = plural(len([task for task in tasks.values() if not task.finished]), "open task")
    if run := active_run(team.paths):
        return f"{summary}; a run is active (process {run.pid})"
    if (run := last_run(team.paths)) and not run.finished:
        return f"{summary}; the last run did not finish, and `gitteam run` carries it on"
    return summary


def _disk(team: TeamParts) -> str:
    folders = (team.paths.repo.common_dir, private_dir(team.paths.workspaces))
    free, folder = min((shutil.disk_usage(folder).free, folder) for folder in folders)
    if free < _LEAST_FREE_BYTES:
        raise GitteamError(
            f"Only {free // 2**20} MiB is free at {folder}.",
            "`gitteam clean` frees idle workspaces; GITTEAM_HOME moves them.",
        )
    return f"{free // 2**30} GiB free"
