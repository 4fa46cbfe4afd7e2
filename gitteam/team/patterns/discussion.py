"""What a chat and a debate share: members who take turns, each in a throwaway worktree."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from gitteam.agent.base import Agent, Assignment, Note, Outcome, Tool
from gitteam.config import LEAD
from gitteam.events import EventLog, MemberChanged, RunStarted
from gitteam.mailbox.message import RUN
from gitteam.model.budget import Budget
from gitteam.roles.role import Role
from gitteam.team.members.tools.mail import MailTool
from gitteam.team.run.control import stoppable
from gitteam.team.run.ending import recording_end
from gitteam.team.run.wiring import TeamParts, open_team_agents
from gitteam.team.state.mail_router import MailInbox, MailRouter
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.run_info import RunInfo, only_run
from gitteam.workspace.base import Lease, Workspace, Workspaces
from gitteam.workspace.files.commit_files import CommitFiles


@dataclass
class Discussion:
    members: Mapping[str, Role]
    briefing: str
    run: RunInfo
    head: str
    files: CommitFiles
    agents: Agent
    pool: Workspaces
    mail: MailRouter
    mail_tool: MailTool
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
    ) -> Outcome:
        """Run a member's turn. With `last_call` it may send mail, and must end with that tool."""
        role, conversation = self.members[member], f"{member}{conversation_suffix}-{self.run.id}"
        # Earlier mail to a member of the same name is for the team's next run.
        inbox = MailInbox(self.mail, lambda m: m.recipient == member and m.time >= self.run.started)
        who: dict[str, Any] = {"member": member, "task_id": task_id, "conversation": conversation}
        self.events.emit(MemberChanged(state="working", role=role.name, **who))
        workspace = None if member == LEAD else await self._workspace(member)
        tools = [last_call, self.mail_tool.tool(member, conversation, inbox)] if last_call else []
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

    async def tell(self, sender: str, listeners: Sequence[str], text: str) -> None:
        for listener in listeners:
            if listener != sender:
                await self.mail.send(sender, listener, text)

    async def _workspace(self, member: str) -> Workspace:
        if member not in self._workspaces:
            lease = Lease(purpose="scratch", commit=self.head)
            self._workspaces[member] = workspace = await self.pool.open(lease)
            self.cleanup.push_async_callback(workspace.close)
            if not (setup := await workspace.prepare()).ok:
                self.events.warn(f"Set-up failed for {member}:\n{setup.output}", member=member)
        return self._workspaces[member]


@asynccontextmanager
async def open_discussion(
    team: TeamParts, subject: str, members: Mapping[str, Role], briefing: str
) -> AsyncIterator[tuple[Discussion, RunBoard, Budget]]:
    head = await asyncio.to_thread(team.paths.repo.head)
    run, events, wake = RunInfo(), team.events, asyncio.Event()
    with only_run(team.paths), recording_end(events) as end:
        team.mailbox.take_unread(RUN)  # Drop commands meant for a run that has ended.
        async with AsyncExitStack() as cleanup, stoppable(team.mailbox):
            opening = open_team_agents(team, run, [*members.values()], PauseSwitch())
            config, opened, pool = await cleanup.enter_async_context(opening)
            run.announce(team.paths)
            for member in members:
                team.mailbox.join(member)
                cleanup.callback(team.mailbox.take_unread, member, run.started)
            board = RunBoard(team.board, wake)
            mail = MailRouter(team.mailbox, board, Roster(len(members)), wake)
            discussion = Discussion(
                members=members,
                briefing=briefing,
                run=run,
                head=head,
                files=CommitFiles(team.paths.repo, head),
                agents=opened.agents,
                pool=pool,
                mail=mail,
                mail_tool=MailTool(config, board, mail),
                events=events,
                cleanup=cleanup,
            )
            events.emit(
                RunStarted(
                    goal=subject,
                    target=head[:8],
                    budget_usd=opened.budget.limit_usd,
                    teammates=len(members),
                    colors={role.name: role.color for role in members.values() if role.color},
                    settings={"Sandbox": pool.sandbox},
                )
            )
            end.budget = opened.budget
            yield discussion, board, opened.budget
