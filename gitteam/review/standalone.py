"""Reviews a change outside a run, for the command, the Action and the API."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from gitteam.agent.wiring import open_agents
from gitteam.config import Config
from gitteam.events import EventLog, Notice
from gitteam.git.diffs import changed_paths
from gitteam.git.project_files import CommittedFiles
from gitteam.git.repo import Repo
from gitteam.guards.calls import READING_TOOLS
from gitteam.guards.hooks.config import TOOL_EVENTS
from gitteam.guards.load import Guards, load_guards
from gitteam.review.base import Review, ReviewRequest
from gitteam.review.judges import judges
from gitteam.review.memory.later_review import RememberingReviewer
from gitteam.review.memory.local import NO_FEEDBACK, LocalMemory, ReviewFeedback
from gitteam.review.memory.record import MemoryStore
from gitteam.review.panel import panel_roles
from gitteam.review.reviewer import AgentReviewer, lists_bash
from gitteam.review.scratch import ScratchPaths, ScratchRepo, open_scratch_repo
from gitteam.review.selection import Selection, check_paths, select, selected_branch, selected_part
from gitteam.review.settings import Overrides, trusted_settings, unedited_guards, unedited_settings
from gitteam.roles.role import Role
from gitteam.text import plural
from gitteam.workspace.reading.commit_files import objects_git

__all__ = ["Overrides", "review_change", "review_checkout"]

_NOTHING_NEW = "The base has all of this already. To review the last commit, name HEAD~1..HEAD."


async def review_checkout(
    repo: Repo,
    selection: Selection,
    overrides: Overrides,
    events: EventLog | None = None,
    feedback: ReviewFeedback = NO_FEEDBACK,
) -> Review:
    """Review the selected change. Bad input raises GitteamError before any model call."""
    events = events or EventLog()
    with open_scratch_repo(repo) as view:
        request = await asyncio.to_thread(select, view, selection)
        if request.base == request.head and not (selection.base or selection.staged):
            events.emit(Notice(text=_NOTHING_NEW))
        branch = await asyncio.to_thread(selected_branch, view, selection)
        part = await asyncio.to_thread(selected_part, view, selection, request)
        memory = LocalMemory(repo, branch, part, events)
        await asyncio.to_thread(memory.record, feedback)
        return await review_change(
            view, request, overrides, events, memory=memory, full=feedback.full
        )


async def review_change(
    repo: ScratchRepo,
    request: ReviewRequest,
    overrides: Overrides,
    events: EventLog | None = None,
    *,
    trusted: str | None = None,
    memory: MemoryStore | None = None,
    full: bool = False,
) -> Review:
    """Review `request`. With `trusted`, all settings come from that commit and no program runs."""
    events = events or EventLog()
    await asyncio.to_thread(check_paths, repo, request)
    if trusted:
        config, roles = await asyncio.to_thread(trusted_settings, repo, trusted)
    else:
        config, roles = await asyncio.to_thread(unedited_settings, repo, request, overrides)
    config = config.override(**overrides.settings)
    # The branch under review may be a stranger's, so its set-up is not the user's own.
    config = replace(config, target=config.target or repo.default_branch())
    panel = panel_roles(roles, config.lenses)
    for problem in roles.problems:
        events.warn(problem)
    files = await asyncio.to_thread(
        changed_paths, objects_git(repo), request.base, request.head, request.paths
    )
    needed = judges(roles, config) if files else []
    if files and overrides.find_issues:
        described = f"{request.title}\n{request.body}\n{request.author_summary}"
        request = replace(request, issues=await asyncio.to_thread(overrides.find_issues, described))
    guards = await asyncio.to_thread(
        _guards, repo, request, overrides, config, panel, events, trusted
    )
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
        reviewer = AgentReviewer(
            repo=repo,
            config=config,
            agents=opened.agents,
            roles=roles,
            workspaces=opened.workspaces,
            is_hidden=guards.policy.is_hidden,
            rules_from=trusted,
        )
        if memory:
            return await RememberingReviewer(reviewer, memory, events, full).review(request)
        return await reviewer.review(request)


def _guards(
    repo: Repo,
    request: ReviewRequest,
    overrides: Overrides,
    config: Config,
    panel: Sequence[Role],
    events: EventLog,
    trusted: str | None,
) -> Guards:
    """Load the guards as they were before the change, with only the hooks that a review meets."""
    if trusted:
        guards = load_guards(CommittedFiles(repo.git, trusted), config, events.warn)
    else:
        guards = unedited_guards(repo, request, overrides, config, events.warn)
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
