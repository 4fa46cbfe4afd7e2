"""A run from start to end: its lock, preflight, the loop, and the closing event."""

import asyncio
from dataclasses import replace
from functools import partial

from gitteam.events import EventLog, Notice, RunStarted
from gitteam.gate.landers.checkout.repair import try_to_repair_landings
from gitteam.git.worktrees import uncommitted_files
from gitteam.mailbox.message import RUN
from gitteam.team.lifecycle.schedule import CLAIMED
from gitteam.team.members.prompts import teammate_briefing
from gitteam.team.run.control import stoppable
from gitteam.team.run.loop import RunLoop, RunOptions
from gitteam.team.run.result import RunResult
from gitteam.team.run.watch import waking_on_changes
from gitteam.team.start import preflight
from gitteam.team.start.commands import with_commands
from gitteam.team.start.ending import RunEnd, recording_end
from gitteam.team.start.goal import Goal
from gitteam.team.start.hosts import drop_old_requests
from gitteam.team.start.opening import open_gate, with_settled_commands
from gitteam.team.start.parts import GateParts, TeamParts, needed_roles
from gitteam.team.start.restoring import restore_remarks, restore_spending, restore_unread_mail
from gitteam.team.start.settings import describe_settings
from gitteam.team.start.wiring import build_loop
from gitteam.team.state.run_info import RunInfo, only_run, resumed_or_new
from gitteam.text import plural
from gitteam.workspace.files.commit_hooks import find_hooks


async def launch(
    team: TeamParts, goal: Goal | None, options: RunOptions, overrides: dict[str, str]
) -> RunResult:
    team = replace(team, config=replace(team.config, asks_person=options.attended))
    needed = await asyncio.to_thread(needed_roles, team)
    with only_run(team.paths), recording_end(team.events) as end:
        await asyncio.to_thread(try_to_repair_landings, team.paths.repo)
        run = await asyncio.to_thread(_run_for, team, goal)
        if options.new_budget:
            run = replace(run, budget_usd=team.config.budget_usd)
        restore_spending(team, run)
        await restore_unread_mail(team)
        team.mailbox.take_unread(RUN)  # Drop commands meant for a run that has ended.
        await asyncio.to_thread(drop_old_requests, team.paths, team.board)
        team = await asyncio.to_thread(_with_earlier_target, team, run)
        if team.issues:
            await asyncio.to_thread(team.issues.update, take_new=True)
        has_work = await asyncio.to_thread(_has_work, team, run, options)
        if has_work:
            async with stoppable(team.mailbox):
                team = await with_settled_commands(team, needed, run)
        async with open_gate(team, run, needed) as parts:
            run = replace(run, target=parts.lander.target)
            if has_work:
                run = with_commands(run, parts.config)
            await _warn_of_problems(team, parts, goal)
            red_base = await _check_base(team, parts, options) if has_work else ""
            if run.goal:
                record = (goal or Goal(run.goal)).record
                await asyncio.to_thread(record, team.board, run.id, parts.agent_parts.secrets)
            await restore_remarks(team, parts)
            run.begin(team.paths)
            settings = await asyncio.to_thread(describe_settings, team, parts, needed)
            return await _work(team, parts, run, options, settings, overrides, red_base, end)


def _run_for(team: TeamParts, goal: Goal | None) -> RunInfo:
    run = resumed_or_new(team.paths, goal.text if goal else None)
    # The model may have refused an attached file, and a resumed run would send it again.
    if goal and not run.planned and goal.drops_files_of(team.board, run.id):
        return RunInfo(goal=goal.text)
    return run


def _with_earlier_target(team: TeamParts, run: RunInfo) -> TeamParts:
    """Keep the target of a run that was cut short, even if another branch is checked out now."""
    if team.config.target or not (run.target and team.paths.repo.branch_tip(run.target)):
        return team
    if not any(t.status in CLAIMED and t.claimed_by == "run" for t in team.board.tasks().values()):
        return team
    return replace(team, config=replace(team.config, target=run.target))


async def _warn_of_problems(team: TeamParts, parts: GateParts, goal: Goal | None) -> None:
    if goal and (authors := sorted({each.author for each in goal.comments if not each.binding})):
        team.events.warn(
            f"Comments by {', '.join(authors)} count as information and not as orders: GitHub "
            "does not confirm their write access. A token needs write access itself to ask that."
        )
    for problem in team.roles.problems:
        team.events.warn(problem)
    commit_hooks = await asyncio.to_thread(find_hooks, team.paths.repo)
    for text in filter(None, (commit_hooks.problem, *commit_hooks.remarks)):
        team.events.warn(text)
    if edited := await asyncio.to_thread(lambda: uncommitted_files(team.paths.repo.tree_git)):
        team.events.warn(
            f"The team starts from the last commit and will not see your uncommitted edits "
            f"to {plural(len(edited), 'file')}."
        )


def _has_work(team: TeamParts, run: RunInfo, options: RunOptions) -> bool:
    """Tell whether this run may send anything through the gate. It blocks."""
    tasks = team.board.tasks().values()
    # At a terminal, the person is asked whether to retry a parked task.
    has_open_task = any(
        not task.finished and (task.status != "parked" or options.at_terminal) for task in tasks
    )
    return not options.plan_only and bool(has_open_task or run.goal or options.stay)


async def _check_base(team: TeamParts, parts: GateParts, options: RunOptions) -> str:
    """Run CI on the target. If it fails, raise, or with `fix_ci` return its report."""
    target = parts.lander.target
    team.events.emit(Notice(text=f"Checking `{parts.config.ci}` on {target}"))
    async with stoppable(team.mailbox):
        ci_run = await parts.gate.test_target()
    if ci_run.ok:
        return ""
    if not options.fix_ci:
        raise preflight.red_base(team.paths.repo, parts.config, parts.pool.sandbox, target, ci_run)
    parts.gate.allow_red_base()
    return ci_run.report


async def _work(
    team: TeamParts,
    parts: GateParts,
    run: RunInfo,
    options: RunOptions,
    settings: dict[str, str],
    overrides: dict[str, str],
    red_base: str,
    end: RunEnd,
) -> RunResult:
    events, budget, tip = team.events, parts.agent_parts.budget, await parts.lander.tip()
    briefing = await asyncio.to_thread(teammate_briefing, team.paths.repo, parts.config, tip)
    loop = build_loop(team, parts, run, options, briefing)
    events.emit(
        RunStarted(
            goal=run.goal,
            target=parts.lander.target,
            budget_usd=budget.limit_usd,
            teammates=parts.config.teammates,
            colors={role.name: role.color for role in team.roles.all() if role.color},
            settings=settings,
            options=overrides,
        )
    )
    end.budget = budget
    budget.provider_limits.on_reached = partial(_at_provider_limit, loop, events)
    async with waking_on_changes(team.board, parts.wake):
        await loop.until_done(red_base)
    end.reason = loop.halted
    result = await loop.result(parts.lander.target)
    end.exit_code, end.reason = result.exit_code, result.reason
    # A plan that waits, or a run that was stopped, keeps its goal and what it has spent.
    if not (loop.halted or (options.plan_only and run.planned)):
        run.record_end(team.paths)
    return result


def _at_provider_limit(loop: RunLoop, events: EventLog, text: str, reset: float) -> None:
    if loop.options.attended or loop.options.stay:
        text += " The run waits until then, and carries on by itself."
        events.emit(Notice(text=text, level="warning", waits_until=reset))
    else:
        loop.jobs.end_run(f"{text} After that, the same command carries on.")
