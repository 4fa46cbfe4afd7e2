"""Runs one subagent for `gitteam ask`, outside any run."""

import asyncio
import os
from dataclasses import replace

from gitteam.agent.base import Assignment, Note
from gitteam.agent.subagent_run import Report, SubagentId, WorktreeSource, run_subagent
from gitteam.agent.tools.permissions import Permissions
from gitteam.agent.transcript import transcript_path
from gitteam.agent.wiring import open_agents
from gitteam.board.board import Board
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.model.choice import claude_or
from gitteam.paths import TeamPaths
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.workspace.environment.detect.choice import with_detected
from gitteam.workspace.reading.commit_files import CommitFiles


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
    """Run the role on the last commit. A role that can write gets a worktree of its own."""
    repo, role = paths.repo, roles.get(role_name)
    if role.model:
        role = replace(role, model=claude_or(role.model, config.model, config))
    run_id = f"ask-{os.urandom(4).hex()}"
    subagent = _id_to_resume(resume, role, paths) if resume else _new_id(role, run_id)
    head = await asyncio.to_thread(repo.head)
    config = await asyncio.to_thread(with_detected, config, paths)
    board = await asyncio.to_thread(Board, paths)
    async with open_agents(
        paths, config, roles, events, run_id=run_id, needed=[role], board=board
    ) as opened:
        assert opened.workspaces
        assignment = Assignment(
            role=replace(role, disallowed_tools=(*role.disallowed_tools, "Agent")),
            member=role.name,
            conversation=f"ask.{subagent}",
            prompts=[Note(run_id, prompt)],
            files=CommitFiles(repo, head),
        )
        worktree = WorktreeSource(opened.workspaces, head) if subagent.isolated else None
        return await run_subagent(opened.agents, assignment, subagent, worktree)


def _new_id(role: Role, run_id: str) -> SubagentId:
    writes = any(Permissions((role,)).grants(tool) for tool in ("Write", "Edit", "Bash"))
    return SubagentId.new(role.name, run_id, isolated=writes)


def _id_to_resume(text: str, role: Role, paths: TeamPaths) -> SubagentId:
    subagent = SubagentId.parse(text)
    if not transcript_path(paths.transcripts, f"ask.{subagent}").exists():
        raise SubagentId.unknown(text)
    if subagent.role != role.name:
        raise GitteamError(f"{text} is no `{role.name}`.", f"Ask `{subagent.role}` to resume it.")
    return subagent
