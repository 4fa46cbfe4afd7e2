"""The Agent tool, with which a model starts subagents."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import BaseModel

from gitteam.agent.base import Agent, Assignment, Note, Tool, ToolResult
from gitteam.agent.subagent_run import Report, SubagentId, WorktreeSource, run_subagent
from gitteam.agent.tools.permissions import Permissions
from gitteam.agent.tools.toolbox import current_call
from gitteam.agent.transcript import Transcript
from gitteam.errors import GitteamError
from gitteam.model.messages import ContentBlock, calls_in, result_block, with_blocks
from gitteam.roles.library import Roles
from gitteam.roles.role import BUILT_IN, Role
from gitteam.text import one_line
from gitteam.workspace.base import Workspaces

FORK = "fork"
_LISTED_BUILT_INS = ("explore", "plan", "general-purpose")
_STARTED = "Started in the background"
_REPORT_PREFIX = "subagent:"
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
    _background: dict[str, asyncio.Task[str]] = field(default_factory=dict)

    def tool(self) -> Tool[AgentArguments]:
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
        return Tool(
            "Agent",
            description + listing,
            AgentArguments,
            self._call,
            concurrent=True,
            repeatable=True,
        )

    async def unread(self) -> list[Note]:
        mail = await self.caller.inbox.unread() if self.caller.inbox else []
        done = {call: task.result() for call, task in self._background.items() if task.done()}
        return [*mail, *(Note(_REPORT_PREFIX + call, report) for call, report in done.items())]

    async def mark_read(self, ids: Sequence[str]) -> None:
        for note_id in ids:
            self._background.pop(note_id.removeprefix(_REPORT_PREFIX), None)
        if self.caller.inbox and (mail := [i for i in ids if not i.startswith(_REPORT_PREFIX)]):
            await self.caller.inbox.mark_read(mail)

    async def wait_for_report(self) -> None:
        """Wait until a background subagent finishes, first restarting any that a crash stopped."""
        for call in self._unreported_calls():
            self._start_in_background(call["id"], AgentArguments.model_validate(call["input"]))
        if self._background:
            await asyncio.wait(self._background.values(), return_when=asyncio.FIRST_COMPLETED)

    async def aclose(self) -> None:
        for task in self._background.values():
            task.cancel()
        await asyncio.gather(*self._background.values(), return_exceptions=True)

    async def _call(self, arguments: AgentArguments) -> ToolResult:
        call_id = current_call.get()
        subagent, role = self._identify(call_id, arguments)
        if subagent.role == FORK and not arguments.resume:
            await self._fork(subagent)
        if not (arguments.run_in_background or role.background):
            return await self._run(call_id, arguments)
        self._start_in_background(call_id, arguments)
        return ToolResult(
            f"{_STARTED} as {subagent}. Its report will come as a message; to wait for it, reply "
            "without a tool call. It is stopped if you hand in your work first."
        )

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

    def _start_in_background(self, call_id: str, arguments: AgentArguments) -> None:
        async def report() -> str:
            try:
                result = await self._run(call_id, arguments)
            except GitteamError as error:
                return f"A background subagent failed: {error}"
            return f"A background subagent reports:\n{result.text}"

        if call_id not in self._background:
            self._background[call_id] = asyncio.create_task(report())

    def _unreported_calls(self) -> list[ContentBlock]:
        if self.caller.callers:
            return []  # The calls in a fork's history were made by its caller.
        blocks = [block for message in self.transcript.messages for block in message["content"]]
        started = {
            block["tool_use_id"]
            for block in blocks
            if block["type"] == "tool_result" and block["content"].startswith(_STARTED)
        }
        return [
            call
            for call in calls_in(blocks)
            if call["name"] == "Agent"
            and call["id"] in started
            and _REPORT_PREFIX + call["id"] not in self.transcript.note_ids
        ]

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
