"""Reviews a change outside a run, for the command, the Action and the API. It stores nothing."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gitteam.agent.wiring import open_agents
from gitteam.config import (
    CONFIG_FILE,
    Config,
    load_config,
    load_template,
    parse_config,
    template_file,
)
from gitteam.events import EventLog, Notice
from gitteam.git.diffs import changed_paths
from gitteam.git.objects import read_path
from gitteam.git.project_files import CheckoutFiles, CommittedFiles
from gitteam.git.repo import Repo
from gitteam.guards.calls import READING_TOOLS
from gitteam.guards.hooks.config import TOOL_EVENTS
from gitteam.guards.load import HOOKS_FILE, Guards, load_guards
from gitteam.review.base import Review, ReviewRequest
from gitteam.review.panel import panel_roles
from gitteam.review.reviewer import AgentReviewer, lists_bash
from gitteam.review.scratch import ScratchPaths, ScratchRepo, open_scratch_repo
from gitteam.review.selection import Selection, check_paths, select
from gitteam.roles.library import ROLE_FOLDERS, Roles, load_roles, load_roles_at
from gitteam.roles.role import Role
from gitteam.text import plural
from gitteam.workspace.files.commit_files import objects_git

_NOTHING_NEW = "The base has all of this already. To review the last commit, name HEAD~1..HEAD."


@dataclass(frozen=True)
class Overrides:
    """Holds what the caller adds to the config and roles that the repository's files define."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    template: str | None = None
    roles: Sequence[Role] = ()


async def review_checkout(
    repo: Repo, selection: Selection, overrides: Overrides, events: EventLog | None = None
) -> Review:
    """Review the selected change. Bad input raises GitteamError before any model call."""
    with open_scratch_repo(repo) as view:
        request = await asyncio.to_thread(select, view, selection)
        if events and request.base == request.head and not (selection.base or selection.staged):
            events.emit(Notice(text=_NOTHING_NEW))
        return await review_change(view, request, overrides, events)


async def review_change(
    repo: ScratchRepo,
    request: ReviewRequest,
    overrides: Overrides,
    events: EventLog | None = None,
    *,
    trusted: str | None = None,
) -> Review:
    """Review `request`. With `trusted`, all settings come from that commit and no program runs."""
    events = events or EventLog()
    await asyncio.to_thread(check_paths, repo, request)
    if trusted:
        config, roles = await asyncio.to_thread(_trusted_settings, repo, trusted)
    else:
        config, roles = await asyncio.to_thread(_unedited_settings, repo, request, overrides)
    config = config.override(**overrides.settings)
    # The branch under review may be a stranger's, so its set-up is not the user's own.
    config = replace(config, target=config.target or repo.default_branch())
    panel = panel_roles(roles, config.lenses)
    for problem in roles.problems:
        events.warn(problem)
    files = await asyncio.to_thread(
        changed_paths, objects_git(repo), request.base, request.head, request.paths
    )
    needed = panel if files else []
    guards = await asyncio.to_thread(_guards, repo, request, config, panel, events, trusted)
    runs_programs = any(guards.hooks.hooks or _runs_programs(role, config) for role in needed)
    async with open_agents(
        ScratchPaths(repo),
        config,
        roles,
        events,
        run_id="review",
        needed=needed,
        with_workspaces=not trusted and runs_programs,
        guards=guards,
        instructions_from=trusted or request.base,
    ) as opened:
        if files:
            count = plural(len(files), "file")
            events.emit(Notice(text=f"Reviewing {count} changed since {request.base[:10]}."))
        return await AgentReviewer(
            repo=repo,
            config=config,
            agents=opened.agents,
            roles=roles,
            workspaces=opened.workspaces,
            is_hidden=guards.policy.is_hidden,
        ).review(request)


def _guards(
    repo: Repo,
    request: ReviewRequest,
    config: Config,
    panel: Sequence[Role],
    events: EventLog,
    trusted: str | None,
) -> Guards:
    """Load the guards as they were before the change, with only the hooks that a review meets."""
    base = CommittedFiles(repo.git, trusted or request.base, untracked_too=not trusted)
    is_edited = _edit_test(repo, request)
    files = base if trusted or is_edited(".claude", HOOKS_FILE) else CheckoutFiles(repo.root)
    guards = load_guards(files, config, events.warn)
    scripts = [name for hook in guards.hooks.hooks for name in hook.scripts.files]
    if files is not base and is_edited(*scripts):
        guards = load_guards(base, config, events.warn)
    tools = (*READING_TOOLS, "Bash") if any(map(lists_bash, panel)) else READING_TOOLS
    hooks = [
        hook
        for hook in guards.hooks.hooks
        if hook.event in TOOL_EVENTS
        and (hook.is_guard or hook.matcher)
        and any(map(hook.matches, tools))
    ]
    if trusted:
        for hook in hooks:
            events.warn(f"{hook.name} does not run: the review of a pull request runs no program.")
        hooks = []
    return replace(guards, hooks=replace(guards.hooks, hooks=tuple(hooks)))


def _runs_programs(role: Role, config: Config) -> bool:
    is_outside = (role.agent or config.agent) != "builtin"
    return is_outside or lists_bash(role) or bool(role.mcp_servers or role.hooks)


def _edit_test(repo: Repo, request: ReviewRequest) -> Callable[..., bool]:
    changed = changed_paths(objects_git(repo), request.base, request.head)

    def is_edited(*paths: str) -> bool:
        """Check the paths, what they link to and their parent folders, in any letter case."""
        targets = [os.path.relpath(os.path.realpath(repo.root / path), repo.root) for path in paths]
        watched = {f"{path.lower()}/" for path in (*paths, *targets)}
        edited = (f"{path.lower()}/" for path in changed)
        return any(a.startswith(b) or b.startswith(a) for a in edited for b in watched)

    return is_edited


def _unedited_settings(
    repo: Repo, request: ReviewRequest, overrides: Overrides
) -> tuple[Config, Roles]:
    """Load the checkout's config and roles, but take from the base any that the change edits."""
    is_edited = _edit_test(repo, request)
    config = Config()
    if name := overrides.template:
        if is_edited(template_file(name)):
            on_base = _config_at(repo, request.base, template_file(name), config)
            config = on_base or load_template(None, name)
        else:
            config = load_template(repo.root, name)
    if is_edited(CONFIG_FILE):
        config = _config_at(repo, request.base, CONFIG_FILE, config) or config
    else:
        config = load_config(repo.root, config)
    roles = load_roles(repo.root)
    if is_edited(*ROLE_FOLDERS, *(role.source for role in roles.all())):
        roles = load_roles_at(repo, request.base)
    for role in overrides.roles:
        # A role made in code may be a copy of one that was read from an edited file.
        if not is_edited(role.source):
            roles.add(role)
    return config, roles


def _trusted_settings(repo: Repo, commit: str) -> tuple[Config, Roles]:
    """Load the config and roles of `commit`, without any setting that would start a program."""
    roles = load_roles_at(repo, commit)
    for role in roles.all():
        roles.add(replace(role, agent=None, mcp_servers={}, hooks={}))
    config = _config_at(repo, commit, CONFIG_FILE, Config()) or Config()
    return replace(config, agent="builtin"), roles


def _config_at(repo: Repo, commit: str, path: str, defaults: Config) -> Config | None:
    kind, data = read_path(objects_git(repo), commit, path)
    return parse_config(data, f"{path} in {commit[:10]}", defaults) if kind == "blob" else None
