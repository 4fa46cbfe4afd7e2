"""What a chat and a debate share: members who take turns, each in a throwaway worktree."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from gitteam.agent.base import Agent, Assignment, Note, Outcome, Tool
from gitteam.config import LEAD
from gitteam.events import EventLog, MemberChanged
from gitteam.roles.role import Role
from gitteam.team.members.tools.mail import MailTool
from gitteam.team.state.mail_router import MailInbox
from gitteam.team.state.run_info import RunInfo
from gitteam.workspace.base import Lease, Workspace, Workspaces
from gitteam.workspace.reading.commit_files import CommitFiles


@dataclass
class Discussion:
    members: Mapping[str, Role]
    briefing: str
    run: RunInfo
    files: CommitFiles
    agents: Agent
    pool: Workspaces | None
    """Without it, the members only read."""
    mail_tool: MailTool | None
    """Without it, they neither send mail nor get any."""
    events: EventLog
    cleanup: AsyncExitStack
    _workspaces: dict[str, Workspace] = field(default_factory=dict)

    async def turn(
        self,
        member: str,
        prompt: Note,
        last_call: Tool[Any] | None = None,
        task_id: str | None = None,
        conversation_suffix: str = "",
        tools: Sequence[Tool[Any]] = (),
    ) -> Outcome:
        """Run a member's turn. With `last_call` it may send mail, and must end with that tool."""
        role, conversation = self.members[member], f"{member}{conversation_suffix}-{self.run.id}"
        inbox = self._inbox(member)
        who: dict[str, Any] = {"member": member, "task_id": task_id, "conversation": conversation}
        self.events.emit(MemberChanged(state="working", role=role.name, **who))
        workspace = None if member == LEAD else await self._workspace(member)
        if last_call:
            tools = [*tools, last_call]
            if self.mail_tool and inbox:
                tools.append(self.mail_tool.tool(member, conversation, inbox))
        outcome = await self.agents.run(
            Assignment(
                role=role,
                prompts=[prompt],
                files=workspace or self.files,
                workspace=workspace,
                tools=tools,
                briefing=self.briefing,
                must_call=last_call.name if last_call else None,
                inbox=inbox,
                **who,
            )
        )
        self.events.emit(MemberChanged(state="idle", role=role.name, **who))
        return outcome

    def _inbox(self, member: str) -> MailInbox | None:
        if not self.mail_tool:
            return None
        # Earlier mail to a member of the same name is for the team's next run.
        since = self.run.started
        return MailInbox(self.mail_tool.mail, lambda m: m.recipient == member and m.time >= since)

    async def _workspace(self, member: str) -> Workspace | None:
        if self.pool and member not in self._workspaces:
            lease = Lease(purpose="task", commit=self.files.commit)
            self._workspaces[member] = workspace = await self.pool.open(lease)
            self.cleanup.push_async_callback(workspace.close)
            if not (setup := await workspace.prepare()).ok:
                self.events.warn(f"Set-up failed for {member}:\n{setup.output}", member=member)
        return self._workspaces.get(member)
