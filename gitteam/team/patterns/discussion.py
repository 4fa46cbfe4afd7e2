"""Starts and ends a chat or a debate that is a run of its own."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

from gitteam.events import RunStarted
from gitteam.mailbox.message import RUN
from gitteam.model.budget import Budget
from gitteam.roles.role import Role
from gitteam.team.members.discussion import Discussion
from gitteam.team.members.tools.mail import MailTool
from gitteam.team.run.control import stoppable
from gitteam.team.start.ending import recording_end
from gitteam.team.start.opening import open_team_agents
from gitteam.team.start.parts import TeamParts
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.run_info import RunInfo, only_run
from gitteam.workspace.reading.commit_files import CommitFiles


@asynccontextmanager
async def open_discussion(
    team: TeamParts, subject: str, members: Mapping[str, Role], briefing: str
) -> AsyncIterator[tuple[Discussion, MailRouter, Budget]]:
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
                files=CommitFiles(team.paths.repo, head),
                agents=opened.agents,
                pool=pool,
                mail_tool=MailTool(config, board, mail, can_wait=False),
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
            yield discussion, mail, opened.budget
