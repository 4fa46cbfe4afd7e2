"""The Agent tool, with which a model starts subagents."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import BaseModel

from gitteam.agent.background import REPORT_PREFIX, BackgroundSubagents
from gitteam.agent.base import Agent, Assignment, Note, Tool, ToolResult
from gitteam.agent.subagent_run import Report, SubagentId, WorktreeSource, run_subagent
from gitteam.agent.tools.permissions import Permissions
from gitteam.agent.tools.toolbox import current_call
from gitteam.agent.transcript import Transcript
from gitteam.errors import GitteamError
from gitteam.model.messages import result_block, with_blocks
from gitteam.roles.library import Roles
from gitteam.roles.role import BUILT_IN, Role
from gitteam.text import one_line
from gitteam.workspace.base import Workspaces

FORK = "fork"
_LISTED_BUILT_INS = ("explore", "plan", "general-purpose")
_FORKED = "You are now a fork of this conversation. Do only what the next message asks."


class AgentArguments(BaseModel):
    prompt: str
    subagent_type: str = "general-purpose"
    resume: str | None = None
    run_in_background: bool = False
    fork: bool = False
    isolation: Literal["worktree"] | None = None


@dataclass(kw_only=True)
class Subagents:
    """Runs the subagents of one turn. As the turn's Inbox, it adds their reports to its mail."""

    agent: Agent
    caller: Assignment
    """Its `default_model` is the model that it runs on. Its `tools` are passed on to subagents."""
    transcript: Transcript
    roles: Roles
    workspaces: Workspaces | None

    _busy: set[SubagentId] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._background = BackgroundSubagents(self.transcript, self._report)

    def tools(self) -> list[Tool[Any]]:
        listing = "".join(
            f"\n- {role.name}: {one_line(role.description, 200)}"
            for role in self.roles.all()
            if self._may_call(role) and (role.source != BUILT_IN or role.name in _LISTED_BUILT_INS)
        )
        description = (
            "Hand a self-contained job to a subagent. It knows only `prompt` (with `fork`, this "
            "conversation too) and returns its last message and an id to `resume`. Calls in one "
            "reply run at once. It shares your files unless `isolation`. Types:"
        )
        description += listing
        agent = Tool(
            "Agent", description, AgentArguments, self._call, concurrent=True, repeatable=True
        )
        return [agent, *self._background.tools()]

    async def unread(self) -> list[Note]:
        mail = await self.caller.inbox.unread() if self.caller.inbox else []
        return [*mail, *self._background.reports()]

    async def mark_read(self, ids: Sequence[str]) -> None:
        for note_id in ids:
            self._background.mark_read(note_id)
        if self.caller.inbox and (mail := [i for i in ids if not i.startswith(REPORT_PREFIX)]):
            await self.caller.inbox.mark_read(mail)

    async def wait_for_report(self) -> None:
        """Wait until a background subagent finishes, first restarting any that a crash stopped."""
        if not self.caller.callers:  # The calls in a fork's history were made by its caller.
            await self._background.wait_for_report()

    async def aclose(self) -> None:
        await self._background.aclose()

    async def _call(self, arguments: AgentArguments) -> ToolResult:
        call_id = current_call.get()
        subagent, role = self._identify(call_id, arguments)
        if subagent.role == FORK and not arguments.resume:
            await self._fork(subagent)
        if not (arguments.run_in_background or role.background):
            return await self._run(call_id, arguments)
        return self._background.start(call_id, arguments.model_dump(), str(subagent))

    def _identify(self, call_id: str, arguments: AgentArguments) -> tuple[SubagentId, Role]:
        if arguments.resume:
            subagent = SubagentId.parse(arguments.resume)
            if not self.transcript.path.with_stem(self._conversation(subagent)).exists():
                raise SubagentId.unknown(arguments.resume)
            return subagent, self._role(subagent.role)
        name = FORK if arguments.fork else arguments.subagent_type
        role = self._role(name)
        # A caller without a workspace cannot write, so its subagents get no worktree either.
        isolated = bool((arguments.isolation or role.isolation) and self.caller.workspace)
        seed = (self.caller.conversation, call_id, arguments.prompt)
        return SubagentId.new(name if name == FORK else role.name, seed, isolated=isolated), role

    def _role(self, name: str) -> Role:
        if name == FORK:
            return self.caller.role
        role = self.roles.get(name)
        if not self._may_call(role):
            callable_roles = ", ".join(r.name for r in self.roles.all() if self._may_call(r))
            raise GitteamError(f"You cannot call `{role.name}`.", f"You can: {callable_roles}.")
        return role

    def _may_call(self, role: Role) -> bool:
        return role.mode != "lead" and Permissions.of(self.caller).permits_name("Agent", role.name)

    def _conversation(self, subagent: SubagentId) -> str:
        return f"{self.caller.conversation}.{subagent}"

    async def _fork(self, subagent: SubagentId) -> None:
        source, conversation = self.transcript, self._conversation(subagent)
        fork = await asyncio.to_thread(Transcript.load, source.path.parent, conversation)
        if source.prefix and not (fork.prefix or fork.damaged):
            answers = [result_block(call, _FORKED) for call in source.unanswered]
            fork.start(source.prefix, with_blocks(source.messages, "user", answers))

    async def _report(self, call_id: str, arguments: dict[str, Any]) -> str:
        try:
            result = await self._run(call_id, AgentArguments.model_validate(arguments))
        except GitteamError as error:
            return f"A background subagent failed: {error}"
        return f"A background subagent reports:\n{result.text}"

    async def _run(self, call_id: str, arguments: AgentArguments) -> ToolResult:
        subagent, role = self._identify(call_id, arguments)
        if subagent in self._busy:
            raise GitteamError(f"{subagent} is still working.", "Wait for its report.")
        assignment = replace(
            self.caller,
            # An outside agent comes with grants, which a caller cannot gain by delegating.
            role=replace(role, agent=self.caller.role.agent, command=self.caller.role.command),
            callers=(self.caller.role,),
            conversation=self._conversation(subagent),
            prompts=[Note(call_id, arguments.prompt)],
            must_call=None,
            inbox=None,
            on_reply=None,
        )
        self._busy.add(subagent)
        try:
            worktree = await self._worktree() if subagent.isolated else None
            report = await run_subagent(self.agent, assignment, subagent, worktree)
            return _tool_result(report, worktree)
        finally:
            self._busy.remove(subagent)

    async def _worktree(self) -> WorktreeSource:
        if not (self.workspaces and self.caller.workspace):
            raise GitteamError("No separate worktree can be made here.")
        snapshot = await self.caller.workspace.snapshot("Save work for a subagent")
        return WorktreeSource(self.workspaces, snapshot.commit)


def _tool_result(report: Report, worktree: WorktreeSource | None) -> ToolResult:
    text = report.outcome.text
    parts = [text if report.finished else f"It did not finish. {text}"]
    if report.change and worktree:
        parts.append(
            f"Its changes to {one_line(', '.join(report.change.changed), 500)} are not in your "
            f"files, but on {report.id.branch}. To take them: "
            f"git diff --binary {worktree.commit}...{report.change.commit} | git apply"
        )
    return ToolResult("\n\n".join([*parts, f"[{report.usage_text}]"]), is_error=not report.finished)
