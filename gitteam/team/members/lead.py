"""The lead's model, woken only for judgement; and sub-leads, which split a task."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from gitteam.agent.base import Assignment, Note, Outcome
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.errors import GitteamError
from gitteam.events import MemberChanged
from gitteam.roles.role import Role
from gitteam.team.members.parking import Parking
from gitteam.team.members.prompts import board_line, describe, lead_briefing, note
from gitteam.team.members.teammate import conversation_of
from gitteam.team.members.tools.board import BoardTools
from gitteam.team.members.tools.mail import Sender
from gitteam.team.members.tools.update import Updater
from gitteam.team.state.context import Context
from gitteam.team.state.mail_router import MailInbox
from gitteam.workspace.files.commit_files import CommitFiles

MAX_CHECKS = 3


class Lead:
    def __init__(self, context: Context, parking: Parking, *, person_approves: bool) -> None:
        self.context = context
        self.parking = parking
        self.post = parking.post
        self.person_approves = person_approves
        self.last_words = ""
        self.failure = ""
        """Why its last turn came to nothing. Only the person's mail wakes it again."""

    async def plan(self, red_base: str) -> None:
        run = self.context.run
        tasks = [task for task in (await self.context.tasks()).values() if not task.finished]
        prompts = [note(f"Plan this goal as tasks on the board, then end your turn.\n\n{run.goal}")]
        if tasks:
            lines = "\n".join(map(board_line, tasks[:100]))
            prompts.append(Note("board", f"These tasks are on the board already:\n{lines}"))
        if red_base:
            prompts.append(
                Note("red", f"CI is red, and the first change must mend it:\n{red_base}")
            )
        outcome = await self._turn(prompts, "planning", planning=True)
        if outcome.ending == "error":
            raise GitteamError(self.failure, "`gitteam run` takes up the goal again.")
        if not self.failure:
            run.planned = True
            await asyncio.to_thread(run.save, self.context.paths)

    async def answer(self) -> None:
        await self._turn([], "reading mail")

    async def check(self, done: Sequence[Task]) -> None:
        run = self.context.run
        results = "\n".join(_result(task) for task in done)
        text = (
            f"Every task is finished:\n{results}\n\nCheck the result against the goal. Add tasks "
            "for what is missing, if anything is. End with a short report for the person."
        )
        await self._turn([note(text)], "checking the result")
        run.checks += 1
        await asyncio.to_thread(run.save, self.context.paths)

    async def split(self, member: str, task: Task) -> None:
        """A sub-lead's turn: it adds children and waits, or sums them up and completes."""
        context = self.context
        children = await self._children(task)
        prompts = [
            note(f"{describe(task)}\n\nSplit this task into child tasks, then end your turn.")
        ]
        if children and all(child.finished for child in children):
            results = "\n".join(map(_result, children))
            ending = "Add more if the task needs them. If not, end with a summary of the work."
            prompts.append(note(f"Its children are finished:\n{results}\n\n{ending}"))
        elif task.attempt > 1:
            prompts.append(note("Carry on with this task.", task.attempt))
        if task.feedback:
            prompts.append(note(task.feedback, task.rounds))
        inbox = self.post.task_inbox(task.id)
        outcome = await self._run(context.role(task), member, task, prompts, inbox, "planning")
        if outcome.ending != "reply":
            await self.parking.park_after(task, outcome)
        elif not all(child.finished for child in await self._children(task)):
            await context.apply(task, "release", feedback="")
        else:
            summary = "\n\n".join([outcome.text, *map(_result, children)])
            await context.apply(
                task, "report", summary=summary, feedback="", rounds=task.rounds + 1
            )

    async def _turn(self, prompts: list[Note], doing: str, *, planning: bool = False) -> Outcome:
        context = self.context
        inbox = self.post.member_inbox(LEAD)

        def approved() -> bool:
            asked = any(message.sender == USER for message in inbox.delivered)
            return not (planning or (asked and self.person_approves))

        outcome = await self._run(
            context.roles.get(LEAD), LEAD, None, prompts, inbox, doing, approved
        )
        context.events.emit(
            MemberChanged(
                member=LEAD, state="idle", role=LEAD, conversation=self._conversation(None)
            )
        )
        if outcome.ending not in ("reply", "tool"):
            self.failure = f"The lead stopped while {doing}: {outcome.text}"
            context.notice(self.failure, member=LEAD)
            return outcome
        self.failure, self.last_words = "", outcome.text
        return outcome

    async def _run(
        self,
        role: Role,
        member: str,
        task: Task | None,
        prompts: list[Note],
        inbox: MailInbox,
        doing: str,
        approved: Callable[[], bool] = lambda: True,
    ) -> Outcome:
        context, conversation = self.context, self._conversation(task)
        context.events.emit(
            MemberChanged(
                member=member,
                task_id=task.id if task else None,
                state="working",
                role=role.name,
                detail=doing,
                conversation=conversation,
            )
        )
        return await context.agents.run(
            Assignment(
                role=role,
                member=member,
                conversation=conversation,
                prompts=prompts,
                files=CommitFiles(context.paths.repo, await context.lander.tip()),
                tools=[
                    *BoardTools(context, member, task, plans=True, approved=approved).tools(),
                    Updater(context, member).tool(),
                    Sender(self.post, member, conversation, inbox).tool(),
                ],
                briefing=lead_briefing(context),
                inbox=inbox,
                task_id=task.id if task else None,
                on_reply=partial(inbox.pass_on, member),
            )
        )

    async def _children(self, task: Task) -> list[Task]:
        tasks = await self.context.tasks()
        return [tasks[child] for child in tasks[task.id].children if child in tasks]

    def _conversation(self, task: Task | None) -> str:
        return conversation_of(task) if task else f"lead-{self.context.run.id}"


def _result(task: Task) -> str:
    if task.landing:
        return f"{board_line(task)} (commit {task.landing.commit[:10]})"
    return f"{board_line(task)}\n{task.summary}".strip()
