"""Takes a submitted task through the gate, and writes the outcome on the board."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from gitteam.board.task import Decision, Landing, Task
from gitteam.errors import Refused
from gitteam.events import ChangeHeld, ChangeLanded, ChangeReturned, DecisionNeeded
from gitteam.gate.base import GateOutcome, Held, Landed, Returned, Submission
from gitteam.team.lifecycle.schedule import partners_of
from gitteam.team.state.context import Context

_literal = GitIgnoreBasicPattern.escape

HoldCheck = Callable[[Task], Awaitable[Held | None]]


async def deliver(context: Context, task: Task, objection: HoldCheck | None = None) -> GateOutcome:
    """Landed and Held are recorded here. What follows Returned or Failed is the caller's choice."""
    if landed := await complete_if_landed(context, task):
        return landed
    if verdict := _persons_verdict(task):
        return verdict
    group = [task, *partners_of(task, await context.tasks())]

    async def clearance(landing: Landing) -> Held | None:
        nonlocal task
        for member in reversed(group):
            if objection and (held := await objection(member)):
                return held
            try:
                task = await context.apply(
                    member, "record", check=_still(member), landing=landing, reason=""
                )
            except Refused as refusal:
                return Held("withdrawn", refusal.problem)
        return None

    outcome = await context.gate.submit(
        await asyncio.to_thread(_submission, context, group), clearance
    )
    if isinstance(outcome, Landed):
        await _complete(context, group, outcome.landing)
    elif landed := await complete_if_landed(context, task):
        # A landing that an earlier, killed run had begun has finished in the meantime.
        return landed
    elif isinstance(outcome, Held):
        await _hold(context, task, outcome)
    return outcome


async def complete_if_landed(context: Context, task: Task) -> Landed | None:
    """Complete a task whose recorded candidate is on the target."""
    if not (task.landing and await context.lander.contains(task.landing.commit)):
        return None
    tasks = (await context.tasks()).values()
    group = [t for t in tasks if t.landing == task.landing and t.status != "completed"]
    await _complete(context, group, task.landing)
    return Landed(task.landing)


def sent_back(context: Context, task: Task, returned: Returned) -> dict[str, Any]:
    """Announce that a change came back, and give the fields that record it."""
    context.events.emit(
        ChangeReturned(task_id=task.id, member=task.owner, cause=returned.cause, text=returned.text)
    )
    return {
        "feedback": returned.text,
        "merge": returned.merge,
        "conversation": task.conversation + (returned.cause == "rework"),
        "landing": None,
        "decision": None,
    }


def _persons_verdict(task: Task) -> Returned | None:
    decision = task.decision
    if decision and decision.subject == task.submission and decision.granted is False:
        return Returned("rejected", f"The person rejected this change. {decision.reply}".strip())
    return None


def _still(task: Task) -> Callable[[Task], bool]:
    return lambda now: now.submission == task.submission


def _submission(context: Context, group: list[Task]) -> Submission:
    task, *partners = group
    assert task.submission
    decision = task.decision
    scope, strict = _scope(context, group)
    return Submission(
        task_id=task.id,
        commit=task.submission,
        base=task.base,
        message=task.summary,
        verbatim=True,
        title=task.title,
        body="\n\n".join([task.body, *(f"It lands with: {t.title}\n{t.body}" for t in partners)]),
        acceptance=tuple(item for t in group for item in t.acceptance),
        scope=scope,
        strict_scope=strict,
        approved=bool(decision and decision.granted and decision.subject == task.submission),
        partner=(partners[0].id, partners[0].submission or "") if partners else None,
        closes=tuple(t.closes for t in group if t.closes),
    )


def _scope(context: Context, group: list[Task]) -> tuple[tuple[str, ...], bool]:
    """Where the group may write, and whether a person said so, for the task or for its role."""
    bounds = [_bound(context, task) for task in group]
    if not any(bounds):
        guesses = [task.scope for task in group]
        return (sum(guesses, ()) if all(guesses) else ()), False
    # A partner that nothing binds keeps whatever it wrote.
    starts = [*(task.submission for task in group[1:]), group[-1].base]
    diff = partial(context.paths.repo.git.fields, "diff-tree", "-r", "-z", "--name-only")
    scopes = (
        bound or tuple(f"/{_literal(name)}" for name in diff(f"{start}", f"{task.submission}"))
        for task, bound, start in zip(group, bounds, starts, strict=True)
    )
    return sum(scopes, ()), True


def _bound(context: Context, task: Task) -> tuple[str, ...]:
    if task.strict_scope and task.scope:
        return task.scope
    return context.role(task).scope if task.claimed_by == "run" else ()


async def _complete(context: Context, group: list[Task], landing: Landing) -> None:
    for task in group:
        await context.apply(task, "complete", landing=landing, reason="")
        context.events.emit(
            ChangeLanded(
                task_id=task.id, member=task.owner, commit=landing.commit, target=landing.target
            )
        )


async def _hold(context: Context, task: Task, held: Held) -> None:
    if held.cause == "withdrawn" or held.text == task.reason:
        return
    context.events.emit(ChangeHeld(task_id=task.id, cause=held.cause, text=held.text))
    if held.cause in ("checkout", "merge"):
        await context.apply(task, "record", check=_still(task), reason=held.text)
    elif held.cause == "approval":
        decision = Decision(kind="change", text=held.text, subject=task.submission or "")
        await context.apply(task, "record", check=_still(task), decision=decision)
        context.events.emit(DecisionNeeded(task_id=task.id, kind="change", text=held.text))
