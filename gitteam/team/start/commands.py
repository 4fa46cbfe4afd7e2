"""Settles a run's set-up and CI commands, by trying the detected guesses on the target."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from gitteam.config import Config, Detected
from gitteam.events import EventLog, Notice
from gitteam.git.refs import tree_of
from gitteam.paths import TeamPaths
from gitteam.team.start.hosts import names_approved_host
from gitteam.team.start.trial import Trial
from gitteam.team.state.run_info import RunInfo
from gitteam.workspace.environment.detect.choice import Detection


async def settle_commands(
    paths: TeamPaths,
    config: Config,
    events: EventLog,
    find_tip: Callable[[], str],
    *,
    run: RunInfo | None = None,
    afresh: bool = False,
    before_trial: Callable[[], Awaitable[None]] | None = None,
) -> Config:
    """Return the config with the best commands that work on the target, if any do.

    What an earlier start found out is used again, unless `afresh`. A `run` that resumes keeps its
    own commands while they pass.
    """
    detection = await asyncio.to_thread(Detection, config, paths)
    tried = None if afresh else detection.tried
    reasons = " ".join(each.reason for each in tried.failures.values()) if tried else ""
    if await asyncio.to_thread(names_approved_host, paths, reasons):
        tried = None
    failures = dict(tried.failures) if tried else {}
    best = detection.config_without(failures)
    earlier = _as_in(run, best) if run else None
    if tried and earlier == best:
        return best
    if earlier in (None, best) and not detection.replaceable({}):
        return best  # There is only one guess.
    tip = await asyncio.to_thread(find_tip)
    if before_trial:
        await before_trial()
    tree = await asyncio.to_thread(tree_of, paths.repo.git, tip)
    trial = Trial(paths, detection, tip, tree, failures, events)
    if earlier and earlier != best and await trial.passes(earlier):
        return earlier
    if tried and tried.tree == tree:
        return best
    events.emit(Notice(text="Trying the commands that were detected"))
    if await (trial.try_again() if tried else trial.try_all()):
        await asyncio.to_thread(detection.remember, tree, trial.failures)
    return trial.config


def with_commands(run: RunInfo, config: Config) -> RunInfo:
    """Record the commands that were detected, for `_as_in`."""
    detected = config.detected or Detected()
    return replace(
        run, ci=config.ci if detected.ci else None, setup=config.setup if detected.setup else None
    )


def _as_in(run: RunInfo, config: Config) -> Config | None:
    """Put back the commands that were detected when this run began, if it has begun."""
    detected = config.detected
    if not detected or (run.ci is None and run.setup is None):
        return None
    if detected.setup and run.setup not in (None, config.setup):
        config = replace(config, setup=run.setup, detected=replace(detected, installs=(None,)))
    return replace(config, ci=run.ci) if detected.ci and run.ci else config
