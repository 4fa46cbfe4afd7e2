"""A run from start to end: its lock, preflight, the work, and the closing event."""

import asyncio
from dataclasses import replace

from gitteam.errors import ExitCode
from gitteam.events import Notice, RunFinished, RunStarted
from gitteam.roles.role import Role
from gitteam.team.members.prompts import teammate_briefing
from gitteam.team.run import preflight
from gitteam.team.run.loop import Run, RunOptions
from gitteam.team.run.result import RunResult
from gitteam.team.run.settings import describe_settings
from gitteam.team.run.stopping import forget_old_orders, stoppable
from gitteam.team.run.wiring import TeamParts, needed_roles, open_context
from gitteam.team.state.context import LIVE, Context
from gitteam.team.state.run_info import RunInfo, only_run, resumed_or_new
from gitteam.text import plural


async def launch(parts: TeamParts, goal: str | None, manner: RunOptions) -> RunResult:
    paths = parts.paths
    cast = await asyncio.to_thread(needed_roles, parts)
    with only_run(paths):
        info = resumed_or_new(paths, goal)
        if manner.new_budget:
            info.budget_usd = parts.config.budget_usd
        forget_old_orders(parts.mailbox)
        parts = await asyncio.to_thread(_with_target_kept, parts, info)
        async with open_context(parts, info, cast) as context:
            info.target = context.lander.target
            await _mention_problems(context)
            red_base = await _check_base(context, manner)
            info.begin(paths)
            return await _work(context, parts, cast, manner, red_base)


def _with_target_kept(parts: TeamParts, info: RunInfo) -> TeamParts:
    """Work that was cut short lands where it was going, whatever has been checked out since."""
    if parts.config.target or not (info.target and parts.paths.repo.branch_tip(info.target)):
        return parts
    if not any(t.status in LIVE and t.claimed_by == "run" for t in parts.board.tasks().values()):
        return parts
    return replace(parts, config=replace(parts.config, target=info.target))


async def _check_base(context: Context, manner: RunOptions) -> str:
    """The report of a red base when mending it is the job, else nothing."""
    open_tasks = any(
        task.status != "parked" and not task.finished for task in (await context.tasks()).values()
    )
    if manner.plan_only or not (open_tasks or context.run.goal or manner.stay):
        return ""
    context.events.emit(Notice(text=f"Checking `{context.config.ci}` on {context.lander.target}"))
    async with stoppable(context.mailbox):
        run = await context.gate.check_base()
    if run.ok:
        return ""
    if manner.fix_ci:
        context.gate.allow_red_base()
        return run.report
    sandbox, target = context.workspaces.sandbox, context.lander.target
    raise preflight.red_base(context.paths.repo, context.config, sandbox, target, run)


async def _mention_problems(context: Context) -> None:
    for problem in (*context.roles.problems, *context.hooks.problems):
        context.notice(problem)
    if edited := await asyncio.to_thread(preflight.uncommitted_files, context.paths.repo):
        context.notice(
            f"The team starts from the last commit and will not see your uncommitted edits "
            f"to {plural(len(edited), 'file')}."
        )


async def _work(
    context: Context, parts: TeamParts, cast: list[Role], manner: RunOptions, red_base: str
) -> RunResult:
    info, events = context.run, context.events
    briefing = await asyncio.to_thread(teammate_briefing, context, await context.lander.tip())
    run = Run(context, manner, briefing, red_base)
    events.emit(
        RunStarted(
            goal=info.goal,
            target=context.lander.target,
            budget_usd=context.budget.limit_usd,
            teammates=context.config.teammates,
            colors={role.name: role.color for role in context.roles.all() if role.color},
            settings=describe_settings(context, parts.config, cast),
        )
    )
    exit_code, reason = ExitCode.INTERRUPTED, "It was interrupted; `gitteam run` carries on."
    try:
        result = await run.until_done()
        exit_code, reason = result.exit_code, result.reason
        # A plan that waits, or a run that was stopped, keeps its goal and its spend.
        if not (run.halted or (manner.plan_only and info.planned)):
            info.finished = True
            info.save(context.paths)
        return result
    finally:
        events.emit(
            RunFinished(exit_code=exit_code, cost_usd=context.budget.spent_usd, reason=reason)
        )
