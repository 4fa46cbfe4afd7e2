"""A review outside a run, for the command, the Action and the API. It leaves nothing behind."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gitteam.agent.agents import Agents
from gitteam.agent.wiring import open_workspaces
from gitteam.config import CONFIG_FILE, Config, load_config, parse_config
from gitteam.events import EventLog, Notice
from gitteam.git.repo import Repo
from gitteam.model.budget import Budget
from gitteam.review.base import Review, ReviewRequest
from gitteam.review.diff import changed_paths
from gitteam.review.panel import panel_roles
from gitteam.review.reviewer import AgentReviewer, lists_bash
from gitteam.review.scratch import ScratchPaths, ScratchRepo, scratch_view
from gitteam.review.selection import Selection, check_paths, select
from gitteam.roles.library import ROLE_FOLDERS, Roles, load_roles, load_roles_at
from gitteam.roles.role import Role
from gitteam.secrets import Secrets
from gitteam.text import plural
from gitteam.workspace.base import PathRefused
from gitteam.workspace.files.commit_files import CommitFiles

_NOTHING_NEW = "The base has all of this already. To review the last commit, name HEAD~1..HEAD."


async def review_checkout(
    repo: Repo, selection: Selection, events: EventLog | None = None, **settings: Any
) -> Review:
    """`settings` override the config. Bad input raises GitteamError before any model call."""
    with scratch_view(repo) as view:
        request = await asyncio.to_thread(select, view, selection)
        if events and request.base == request.head and not (selection.base or selection.staged):
            events.emit(Notice(text=_NOTHING_NEW))
        return await review_change(view, request, settings, events)


async def review_change(
    repo: ScratchRepo,
    request: ReviewRequest,
    settings: Mapping[str, Any],
    events: EventLog | None = None,
    *,
    trusted: str | None = None,
) -> Review:
    """With `trusted`, all settings come from that commit, and no program is run: not even Bash."""
    events = events or EventLog()
    await asyncio.to_thread(check_paths, repo, request)
    config, roles = await (_locked_down(repo, trusted) if trusted else _as_on_base(repo, request))
    config = config.override(**settings)
    panel = panel_roles(roles, config.lenses)
    for problem in roles.problems:
        events.emit(Notice(text=problem, level="warning"))
    files = await asyncio.to_thread(changed_paths, repo, request.base, request.head, request.paths)
    secrets = await asyncio.to_thread(Secrets.granted, config, repo.root)
    paths = ScratchPaths(repo)
    async with AsyncExitStack() as opened:
        workspaces = None
        if files and not trusted and any(_runs_programs(role, config) for role in panel):
            workspaces = await open_workspaces(paths, config, secrets)
            opened.push_async_callback(workspaces.close)
        agents = Agents(
            repo=repo,
            config=config,
            roles=roles,
            budget=Budget(None, "review", config),
            events=events,
            transcripts=paths.transcripts,
            secrets=secrets,
            workspaces=workspaces,
            instructions_from=trusted or request.base,
        )
        opened.push_async_callback(agents.close)
        if files:
            await asyncio.to_thread(agents.check_credentials, panel)
            count = plural(len(files), "file")
            events.emit(Notice(text=f"Reviewing {count} changed since {request.base[:10]}."))
        return await AgentReviewer(
            repo=repo, config=config, agents=agents, roles=roles, workspaces=workspaces
        ).review(request)


def _runs_programs(role: Role, config: Config) -> bool:
    is_outside = (role.agent or config.agent) != "builtin"
    return is_outside or lists_bash(role) or bool(role.mcp_servers or role.hooks)


async def _as_on_base(repo: Repo, request: ReviewRequest) -> tuple[Config, Roles]:
    """The checkout's settings, except those that the change itself would choose."""
    touched = await asyncio.to_thread(changed_paths, repo, request.base, request.head)
    if _reaches(touched, [CONFIG_FILE], repo.root):
        config = await _config_at(repo, request.base)
    else:
        config = await asyncio.to_thread(load_config, repo.root)
    roles = await asyncio.to_thread(load_roles, repo.root)
    if _reaches(touched, [*ROLE_FOLDERS, *(role.source for role in roles.all())], repo.root):
        roles = await asyncio.to_thread(load_roles_at, repo, request.base)
    return config, roles


def _reaches(touched: Sequence[str], places: Sequence[str], root: Path) -> bool:
    """Also through a link, at a place or above it, and where the file system ignores case."""
    targets = [os.path.relpath(os.path.realpath(root / place), root) for place in places]
    names = {f"{name.lower()}/" for name in (*places, *targets)}
    paths = (f"{path.lower()}/" for path in touched)
    return any(path.startswith(name) or name.startswith(path) for path in paths for name in names)


async def _locked_down(repo: Repo, commit: str) -> tuple[Config, Roles]:
    roles = await asyncio.to_thread(load_roles_at, repo, commit)
    for role in roles.all():
        roles.add(replace(role, agent=None, mcp_servers={}, hooks={}))
    return replace(await _config_at(repo, commit), agent="builtin"), roles


async def _config_at(repo: Repo, commit: str) -> Config:
    with suppress(PathRefused):
        data = await CommitFiles(repo, commit).read(CONFIG_FILE)
        return parse_config(data, f"{CONFIG_FILE} in {commit[:10]}")
    return Config()
