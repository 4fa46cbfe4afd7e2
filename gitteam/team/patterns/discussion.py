"""Members who take turns on one thread, each in a throwaway worktree."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from gitteam.agent.base import Assignment, Note, Outcome, Tool
from gitteam.config import LEAD
from gitteam.errors import ExitCode, GitteamError
from gitteam.events import MemberChanged, RunFinished, RunStarted
from gitteam.mailbox.message import Message
from gitteam.roles.role import Role
from gitteam.team.members.tools.mail import Sender
from gitteam.team.run.stopping import forget_old_orders, stoppable
from gitteam.team.run.wiring import TeamParts, open_session
from gitteam.team.state.context import Session
from gitteam.team.state.mail_router import MailInbox, MailRouter
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_info import RunInfo, only_run
from gitteam.workspace.base import Lease, Workspace
from gitteam.workspace.files.commit_files import CommitFiles


@dataclass
class Discussion:
    session: Session
    post: MailRouter
    cast: Mapping[str, Role]
    """By member."""
    commit: str
    briefing: str
    cleanup: AsyncExitStack
    _workspaces: dict[str, Workspace] = field(default_factory=dict)

    async def turn(
        self,
        member: str,
        prompt: Note,
        ending: Tool[Any] | None = None,
        task_id: str | None = None,
        sitting: str = "",
    ) -> Outcome:
        """With `ending`, the turn may send mail and ends in that tool; otherwise, in a reply."""
        session, role = self.session, self.cast[member]
        conversation = f"{member}{sitting}-{session.run.id}"
        inbox = MailInbox(self.post, lambda m: m.recipient == member and _is_for(session, m))
        seat: dict[str, Any] = {"member": member, "task_id": task_id, "conversation": conversation}
        session.events.emit(MemberChanged(state="working", role=role.name, **seat))
        workspace = None if member == LEAD else await self._workspace(member)
        tools = [ending, Sender(self.post, member, conversation, inbox).tool()] if ending else []
        outcome = await session.agents.run(
            Assignment(
                role=role,
                prompts=[prompt],
                files=workspace or CommitFiles(session.paths.repo, self.commit),
                workspace=workspace,
                tools=tools,
                briefing=self.briefing,
                must_call=ending.name if ending else None,
                inbox=inbox,
                **seat,
            )
        )
        session.events.emit(MemberChanged(state="idle", role=role.name, **seat))
        return outcome

    async def tell(self, sender: str, listeners: Sequence[str], text: str) -> None:
        for listener in listeners:
            if listener != sender:
                await self.post.send(sender, listener, text)

    async def _workspace(self, member: str) -> Workspace:
        if member not in self._workspaces:
            lease = Lease(purpose="scratch", commit=self.commit)
            self._workspaces[member] = workspace = await self.session.workspaces.open(lease)
            self.cleanup.push_async_callback(workspace.close)
            if not (setup := await workspace.prepare()).ok:
                self.session.notice(f"Set-up failed for {member}:\n{setup.output}", member=member)
        return self._workspaces[member]


@asynccontextmanager
async def open_discussion(
    parts: TeamParts, subject: str, cast: Mapping[str, Role], briefing: str
) -> AsyncIterator[Discussion]:
    commit = await asyncio.to_thread(parts.paths.repo.git.commit_of, "HEAD")
    if not commit:
        raise GitteamError("The repository has no commit yet.", "Make the first commit.")
    run = RunInfo()
    with only_run(parts.paths):
        forget_old_orders(parts.mailbox)
        async with AsyncExitStack() as cleanup, stoppable(parts.mailbox):
            session = await cleanup.enter_async_context(open_session(parts, run, [*cast.values()]))
            run.announce(parts.paths)
            for member in cast:
                parts.mailbox.join(member)
                cleanup.callback(_drop_unread, session, member)
            session.events.emit(
                RunStarted(
                    goal=subject,
                    target=commit[:8],
                    budget_usd=session.budget.limit_usd,
                    teammates=len(cast),
                    colors={role.name: role.color for role in cast.values() if role.color},
                    settings={"Sandbox": session.workspaces.sandbox},
                )
            )
            exit_code = ExitCode.INTERRUPTED
            try:
                yield Discussion(
                    session, MailRouter(session, Roster(len(cast))), cast, commit, briefing, cleanup
                )
                exit_code = ExitCode.OK
            finally:
                session.events.emit(
                    RunFinished(exit_code=exit_code, cost_usd=session.budget.spent_usd)
                )


def _is_for(session: Session, message: Message) -> bool:
    """Earlier mail to a member of the same name is for the team's next run."""
    return message.time >= session.run.started


def _drop_unread(session: Session, member: str) -> None:
    mailbox = session.mailbox
    mailbox.mark_read(member, [m.id for m in mailbox.unread(member) if _is_for(session, m)])
