"""Settles a run's set-up and CI commands, by trying the detected guesses on the target."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from gitteam.agent.wiring import open_workspaces
from gitteam.config import Config, Detected
from gitteam.events import EventLog, Notice
from gitteam.gate.ci import CI, WorkspaceRunner
from gitteam.gate.runner_output import ran_tests
from gitteam.git.refs import tree_of
from gitteam.paths import TeamPaths
from gitteam.secrets import Secrets
from gitteam.team.state.run_info import RunInfo
from gitteam.workspace.base import CommandResult, Lease, Workspace, Workspaces
from gitteam.workspace.environment.denials import explain_denial
from gitteam.workspace.environment.detect import output
from gitteam.workspace.environment.detect.choice import Detection
from gitteam.workspace.environment.detect.plan import Failure, Plan
from gitteam.workspace.environment.detect.steps import Step

_FAILED_INSTALL = re.compile(r"^failed install (\d+):\n(.*?)^end of install", re.M | re.S)


async def settle_commands(
    paths: TeamPaths,
    config: Config,
    events: EventLog,
    find_tip: Callable[[], str],
    *,
    run: RunInfo | None = None,
    afresh: bool = False,
) -> Config:
    """Return the config with the best commands that work on the target, if any do.

    What an earlier start found out is used again, unless `afresh`. A `run` that resumes keeps its
    own commands while they pass.
    """
    detection = await asyncio.to_thread(Detection, config, paths)
    tried = None if afresh else detection.tried
    failures = dict(tried.failures) if tried else {}
    best = detection.config_without(failures)
    earlier = _as_in(run, best) if run else None
    is_settled = tried or not detection.replaceable({})
    if is_settled and (earlier == best or not (earlier or tried)):
        return best
    tip = await asyncio.to_thread(find_tip)
    tree = await asyncio.to_thread(tree_of, paths.repo.git, tip)
    trial = _Trial(paths, detection, tip, tree, failures)
    if earlier and earlier != best and await trial.passes(earlier):
        return earlier
    if tried and tried.tree == tree:
        return best
    events.emit(Notice(text="Trying the commands that were detected"))
    if await (trial.recheck_linters() if tried else trial.try_all()):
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


@dataclass
class _Trial:
    paths: TeamPaths
    detection: Detection
    tip: str
    tree: str
    failures: dict[str, Failure]
    _passed: set[str] = field(default_factory=set)

    @property
    def config(self) -> Config:
        return self.detection.config_without(self.failures)

    @property
    def _plan(self) -> Plan:
        return self.detection.plan_without(self.failures)

    async def passes(self, config: Config) -> bool:
        """Run CI as the gate would, so that the gate remembers a pass."""
        if not config.ci:
            return False
        async with self._workspaces(config) as workspaces:
            ci = CI(self.paths, config, WorkspaceRunner(config, workspaces), EventLog())
            run = await ci.run(self.tip, self.tree)
        return run.ok and run.ran_tests is not False

    async def try_all(self) -> bool:
        """Replace the guesses that fail. Return False if one that fails cannot be replaced."""
        if await self.passes(self.config):
            return True
        while True:
            known = len(self.failures)
            is_set_up = await self._try_steps(lambda step: True)
            if not is_set_up:
                await self._find_failing_installs()
            if len(self.failures) == known:
                return is_set_up and self.failures.keys().isdisjoint(
                    s.line for s in self._plan.steps
                )

    async def recheck_linters(self) -> bool:
        """The target has moved, so a linter may have turned green or red. The tests are settled."""
        tests = {step.line for step in self.detection.steps if step.kind == "test"}
        red = [line for line, each in self.failures.items() if each.is_red and line not in tests]
        for line in red:
            del self.failures[line]
        if red and not await self._try_steps(lambda step: step.line in red):
            return False
        return await self.passes(self.config) or await self._try_steps(lambda s: s.kind != "test")

    async def _try_steps(self, wanted: Callable[[Step], bool]) -> bool:
        """Run steps one by one, and note which fail. Return False if set-up fails."""
        config = self.config
        async with self._workspace(config) as (workspace, sandbox):
            if not (await workspace.prepare()).ok:
                return False
            done: set[str] = set()
            # A step that fails may bring in another, which can follow here if set-up is the same.
            while self.config.setup == config.setup:
                replaceable = self.detection.replaceable(self.failures)
                due = (s for s in self._plan.steps if s.line in replaceable and s.line not in done)
                # Later steps may need what a build leaves in this workspace.
                due = (
                    s
                    for s in due
                    if s.kind == "build" or (wanted(s) and s.line not in self._passed)
                )
                if not (step := next(due, None)):
                    break
                result = await workspace.run(step.line, timeout=config.ci_timeout)
                done.add(step.line)
                is_empty = step.kind == "test" and ran_tests(result.output) is False
                if result.killed or (result.ok and not is_empty):
                    self._passed.add(step.line)
                else:
                    self.failures[step.line] = self._failure_of(step, result, sandbox)
        return True

    def _failure_of(self, step: Step, result: CommandResult, sandbox: str) -> Failure:
        printed = result.output
        if result.ok:
            return Failure("it finds no test")
        if result.timed_out:
            return Failure("it runs out of time here")
        if denial := self._denial(printed, sandbox, "ci"):
            return Failure(f"it cannot run here. {denial}", output.shows_failing_tests(printed))
        is_red = (
            output.shows_failing_tests(printed)
            if step.kind == "test"
            else not output.lacks_something(printed)
        )
        what = "it fails before any change" if is_red else "it does not work here"
        return Failure(f"{what}: {output.last_error(printed)}", is_red)

    async def _find_failing_installs(self) -> None:
        """Run each part of set-up whatever came of the last, since only set-up has the network."""
        setup = self._plan.setup
        installs = setup.commands
        replaceable = self.detection.replaceable(self.failures)
        if set(installs).isdisjoint(replaceable):
            return
        script = ""
        for number, command in enumerate(installs):
            report = (
                f'echo "failed install {number}:"; echo "$log" | tail -n 12; echo end of install'
            )
            # Nothing can be added to an environment that could not be made.
            then = "exit 1" if command in setup.installers else "true"
            script += f"log=$( ({command}) 2>&1 ) || {{ {report}; {then}; }}\n"
        # The script fails, so that no workspace takes its result for a finished set-up.
        config = self.detection.config_with_setup(f"{script}exit 1")
        async with self._workspace(config) as (workspace, sandbox):
            printed = (await workspace.prepare()).output
        for number, log in _FAILED_INSTALL.findall(printed):
            cause = self._denial(log, sandbox, "setup") or output.last_error(log)
            self.failures[installs[int(number)]] = Failure(f"it fails here: {cause}")

    def _denial(self, printed: str, sandbox: str, stage: str) -> str | None:
        root = self.paths.repo.root
        return explain_denial(printed, config=self.config, root=root, sandbox=sandbox, stage=stage)

    @asynccontextmanager
    async def _workspaces(self, config: Config) -> AsyncIterator[Workspaces]:
        """Open a pool for one set-up command, which a pool cannot change."""
        secrets = await asyncio.to_thread(Secrets.from_config, config, self.paths.repo.root)
        workspaces = await open_workspaces(self.paths, config, secrets)
        try:
            yield workspaces
        finally:
            await workspaces.close()

    @asynccontextmanager
    async def _workspace(self, config: Config) -> AsyncIterator[tuple[Workspace, str]]:
        async with self._workspaces(config) as workspaces:
            yield await workspaces.open(Lease(purpose="ci", commit=self.tip)), workspaces.sandbox
