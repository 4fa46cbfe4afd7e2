"""Running one subagent for a person, outside any run."""

import asyncio
import os
from contextlib import AsyncExitStack
from dataclasses import replace

from gitteam.agent.agents import Agents
from gitteam.agent.base import Assignment, Note
from gitteam.agent.subagent_run import (
    Report,
    SubagentId,
    WorktreeSource,
    run_subagent,
    unknown_subagent,
)
from gitteam.agent.tools.permissions import Permissions
from gitteam.agent.wiring import open_workspaces
from gitteam.board.board import Board
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog, Notice
from gitteam.hooks.runner import load_hooks
from gitteam.model.budget import Budget
from gitteam.paths import TeamPaths
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.secrets import Secrets
from gitteam.workspace.environment.detect import with_detected
from gitteam.workspace.files.commit_files import CommitFiles


async def ask(
    role_name: str,
    prompt: str,
    resume: str | None = None,
    *,
    paths: TeamPaths,
    config: Config,
    roles: Roles,
    events: EventLog,
) -> Report:
    """It works from the last commit, and in a worktree of its own if it can write."""
    repo, role, run_id = paths.repo, roles.get(role_name), f"ask-{os.urandom(4).hex()}"
    subagent = _resumed(resume, role, paths) if resume else _new(role, run_id)
    if not (head := await asyncio.to_thread(repo.git.commit_of, "HEAD")):
        raise GitteamError("The repository has no commit to read.", "Make the first commit.")
    config = await asyncio.to_thread(with_detected, config, repo.root)
    secrets = Secrets.granted(config, repo.root)
    events.redact = secrets.redact
    async with AsyncExitStack() as opened:
        workspaces = await open_workspaces(paths, config, secrets)
        opened.push_async_callback(workspaces.close)
        agents = Agents(
            repo=repo,
            config=config,
            roles=roles,
            budget=Budget(paths.ledger, run_id, config),
            events=events,
            transcripts=paths.transcripts,
            secrets=secrets,
            workspaces=workspaces,
            board=Board(paths),
            hooks=replace(
                load_hooks(repo.root),
                on_failure=lambda text: events.emit(Notice(text=text, level="warning")),
            ),
        )
        opened.push_async_callback(agents.close)
        agents.check_credentials([role])
        job = Assignment(
            role=replace(role, disallowed_tools=(*role.disallowed_tools, "Agent")),
            member=role.name,
            conversation=f"ask.{subagent}",
            prompts=[Note(run_id, prompt)],
            files=CommitFiles(repo, head),
        )
        worktree = WorktreeSource(workspaces, head) if subagent.isolated else None
        return await run_subagent(agents, job, subagent, worktree)


def _new(role: Role, run_id: str) -> SubagentId:
    writes = any(map(Permissions((role,)).grants, ("Write", "Edit", "Bash")))
    return SubagentId.new(role.name, run_id, isolated=writes)


def _resumed(text: str, role: Role, paths: TeamPaths) -> SubagentId:
    subagent = SubagentId.parse(text)
    if not (paths.transcripts / f"ask.{subagent}.jsonl").exists():
        raise unknown_subagent(text)
    if subagent.role != role.name:
        raise GitteamError(f"{text} is no `{role.name}`.", f"Ask `{subagent.role}` to resume it.")
    return subagent
