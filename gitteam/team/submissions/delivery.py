"""Takes a submitted task through the gate, and records on the board that it landed or is held."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from itertools import chain

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from gitteam.board.remarks import Remark
from gitteam.board.task import Landing, Pull, Task
from gitteam.config import Config
from gitteam.errors import Refused
from gitteam.events import ChangeHeld, ChangeLanded, ChangeReturned, DecisionNeeded, EventLog
from gitteam.gate.base import BeforeLanding, GateOutcome, Held, Landed, Lander, Returned, Submission
from gitteam.gate.gate import Gate
from gitteam.gate.landers.pull_request import PullLander
from gitteam.git.diffs import changed_paths
from gitteam.git.repo import Repo
from gitteam.roles.library import Roles
from gitteam.team.lifecycle.decisions import CHANGE_REJECTED
from gitteam.team.lifecycle.landing import Feedback
from gitteam.team.lifecycle.schedule import partners_of
from gitteam.team.state.roster import role_for
from gitteam.team.state.run_board import RunBoard

HoldCheck = Callable[[Task], Awaitable[Held | None]]
"""Asked just before a task lands whether it has to wait."""


@dataclass
class Delivery:
    repo: Repo
    config: Config
    roles: Roles
    board: RunBoard
    gate: Gate
    lander: Lander
    events: EventLog

    async def deliver(self, task: Task, must_wait: HoldCheck | None = None) -> GateOutcome:
        """Send a task and its partners through the gate. The caller records Returned and Failed."""
        if landed := await self.complete_if_landed(task):
            return landed
        decision = task.decision
        if decision and decision.subject == task.submission and decision.granted is False:
            return Returned("rejected", f"{CHANGE_REJECTED} {decision.reply}".strip())
        group = [task, *partners_of(task, await self.board.tasks())]
        ids = [member.id for member in group]
        remarks = await self.board.remarks_for(ids)
        earlier = task.landing  # A killed run may have left a push that arrives late.

        async def before_landing(landing: Landing) -> Held | None:
            nonlocal task
            for member in reversed(group):
                if must_wait and (held := await must_wait(member)):
                    return held
            # Each edit of a task's wording adds a remark too.
            if await self.board.remarks_for(ids) != remarks:
                return Held("withdrawn", "More was said about the task, so it needs a new review.")
            if earlier and await self.lander.contains(earlier.commit):
                return Held("withdrawn", "It has landed already.")
            for member in reversed(group):
                try:
                    task = await self.board.record_proof(member, landing)
                except Refused as refusal:
                    return Held("withdrawn", refusal.problem)
            return None

        submission = await asyncio.to_thread(self._submission, group, remarks)
        outcome = await self._submit(task, submission, before_landing)
        if isinstance(outcome, Landed):
            await self.complete(group, outcome.landing)
        elif landed := await self.complete_if_landed(task):
            # A landing that an earlier, killed run had begun has finished in the meantime.
            return landed
        elif earlier and earlier != task.landing and await self.lander.contains(earlier.commit):
            await self.complete(group, earlier)
            return Landed(earlier)
        elif isinstance(outcome, Held):
            await self._hold(task, outcome)
        return outcome

    async def complete_if_landed(self, task: Task) -> Landed | None:
        """Complete a task, with its partners, if the commit in its proof is on the target."""
        if not (task.landing and await self.lander.contains(task.landing.commit)):
            return None
        tasks = (await self.board.tasks()).values()
        group = [t for t in tasks if t.landing == task.landing and t.status != "completed"]
        await self.complete(group, task.landing)
        return Landed(task.landing)

    async def complete(self, group: list[Task], landing: Landing) -> None:
        if isinstance(self.lander, PullLander):
            landing = self.lander.as_merged(landing)
        for task in group:
            if pull := self._pull_with(task, landing):
                await self.board.complete_in_pull(task, landing, pull)
            else:
                await self.board.complete(task, landing)
            event = ChangeLanded(
                task_id=task.id,
                member=task.owner,
                commit=landing.commit,
                target=landing.target,
                pull_request=pull.url if pull and pull.state == "open" else "",
                merged_in=pull.url if pull and pull.state == "merged" else "",
            )
            self.events.emit(event)

    def announce_return(self, task: Task, returned: Returned) -> Feedback:
        """Emit ChangeReturned, and give the feedback to record on the board."""
        cause, text = returned.cause, returned.text
        self.events.emit(ChangeReturned(task_id=task.id, member=task.owner, cause=cause, text=text))
        return Feedback(
            text,
            returned.merge,
            fresh_conversation=cause == "rework",
            is_conflict=cause == "conflict",
            conflicted=returned.conflicted,
        )

    async def _submit(
        self, task: Task, submission: Submission, before_landing: BeforeLanding
    ) -> GateOutcome:
        if not isinstance(self.lander, PullLander):
            return await self.gate.submit(submission, before_landing)
        route = await asyncio.to_thread(self.lander.route, task, submission)
        if isinstance(route, Held):
            return route
        outcome = await self.gate.submit_through(route.lander, route.submission, before_landing)
        is_empty = isinstance(outcome, Returned) and outcome.cause == "empty"
        if not (is_empty and task.pull and route.lander is self.lander):
            return outcome
        # The revision adds nothing to what was pushed before.
        if await asyncio.to_thread(self.lander.has_landed, task.pull):
            return Landed(replace(task.pull.landing, target=self.lander.target))
        return outcome

    def _submission(self, group: list[Task], remarks: list[Remark]) -> Submission:
        task, *partners = group
        assert task.submission
        decision = task.decision
        scope, strict = self._scope(group)
        partner_bodies = (f"It lands with: {t.title}\n{t.body}" for t in partners)
        return Submission(
            task_id=task.id,
            commit=task.submission,
            base=task.base,
            message=task.summary,
            verbatim=True,
            title=task.title,
            body="\n\n".join([task.body, *partner_bodies]),
            acceptance=tuple(item for t in group for item in t.acceptance),
            remarks=tuple(remarks),
            answer=task.answer,
            lenses=tuple(lens for t in group for lens in t.lenses),
            scope=scope,
            strict_scope=strict,
            approved=bool(decision and decision.granted and decision.subject == task.submission),
            partner=(partners[0].id, partners[0].submission or "") if partners else None,
            closes=tuple(t.closes for t in group if t.closes),
        )

    def _scope(self, group: list[Task]) -> tuple[tuple[str, ...], bool]:
        """Return where the group may write, and whether that is a person's limit or a guess."""
        limits = [self._persons_limit(task) for task in group]
        if not any(limits):
            guesses = [task.scope for task in group]
            return (tuple(chain(*guesses)) if all(guesses) else ()), False
        scope: list[str] = []
        starts = [*(task.submission for task in group[1:]), group[-1].base]
        for task, limit, start in zip(group, limits, starts, strict=True):
            # A partner that has no limit may keep whatever it wrote.
            scope += limit or self._files_as_patterns(f"{start}", f"{task.submission}")
        return tuple(scope), True

    def _persons_limit(self, task: Task) -> tuple[str, ...]:
        if task.strict_scope and task.scope:
            return task.scope
        return self.roles.get(role_for(task, self.config)).scope if task.claimed_by == "run" else ()

    def _files_as_patterns(self, old: str, new: str) -> list[str]:
        changed = changed_paths(self.repo.git, old, new)
        return [f"/{GitIgnoreBasicPattern.escape(name)}" for name in changed]

    def _pull_with(self, task: Task, landing: Landing | None) -> Pull | None:
        """Describe the pull request in which the lander has just seen this change, if any."""
        if not (landing and isinstance(self.lander, PullLander)):
            return None
        if not (found := self.lander.pull_of(landing)):
            return task.pull
        pull = Pull(
            number=found.number,
            url=found.url,
            branch=found.branch,
            head=found.head,
            state=found.state,
            landing=landing,
            attempt=task.attempt,
        )
        if not (old := task.pull):
            return pull
        return replace(pull, handled=old.handled, unanswered=old.unanswered, reopened=old.reopened)

    async def _hold(self, task: Task, held: Held) -> None:
        if held.cause == "withdrawn" or held.text == task.reason:
            return
        self.events.emit(ChangeHeld(task_id=task.id, cause=held.cause, text=held.text))
        if held.cause == "merge" and (pull := self._pull_with(task, task.landing)):
            await self.board.record_push(task, pull, held.text)
        elif held.cause in ("checkout", "moving", "merge"):
            await self.board.hold(task, held.text)
        elif held.cause == "approval":
            await self.board.hold_for_approval(task, held.text)
            self.events.emit(DecisionNeeded(task_id=task.id, kind="change", text=held.text))
