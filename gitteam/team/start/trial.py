"""Runs detected commands on one commit, and notes which of them fail and why."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from gitteam.agent.wiring import open_workspaces
from gitteam.config import Config
from gitteam.events import EventLog
from gitteam.gate.ci import CI, WorkspaceRunner
from gitteam.gate.runner_output import ran_tests
from gitteam.paths import TeamPaths
from gitteam.secrets import Secrets
from gitteam.workspace.base import CommandResult, Lease, Workspace, Workspaces
from gitteam.workspace.environment.denials import explain_denial
from gitteam.workspace.environment.detect import output
from gitteam.workspace.environment.detect.choice import Detection
from gitteam.workspace.environment.detect.installs import SetupPlan
from gitteam.workspace.environment.detect.plan import Failure, Plan
from gitteam.workspace.environment.detect.steps import Step

_FAILED_INSTALL = re.compile(r"^failed install (\d+):\n((?:.*\n){0,50}?)end of install", re.M)


@dataclass
class Trial:
    paths: TeamPaths
    detection: Detection
    tip: str
    tree: str
    failures: dict[str, Failure]
    events: EventLog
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
        while not await self._try_steps(lambda step: True):
            if not await self._find_failing_installs():
                return False
        return not any(step.line in self.failures for step in self._plan.steps)

    async def try_again(self) -> bool:
        """Try what may have changed with the target. Tests that have passed never make way."""
        red = {line for line, failure in self.failures.items() if failure.is_red}
        self.failures = {line: each for line, each in self.failures.items() if line not in red}
        if red and not await self._try_steps(lambda step: step.line in red):
            return False
        if await self.passes(self.config):
            return True
        return await self._try_steps(lambda step: step.kind != "test")

    async def _try_steps(self, wanted: Callable[[Step], bool]) -> bool:
        """Run steps one by one, and note which fail. Return False if set-up fails."""
        config = self.config
        async with self._workspace(config) as (workspace, sandbox):
            if not (await workspace.prepare()).ok:
                return False
            done: set[str] = set()
            while self.config.setup == config.setup:
                if not (step := self._next_step(wanted, done)):
                    return True
                result = await workspace.run(step.line, timeout=config.ci_timeout)
                done.add(step.line)
                is_empty = step.kind == "test" and ran_tests(result.output) is False
                if result.killed or (result.ok and not is_empty):
                    self._passed.add(step.line)
                else:
                    self.failures[step.line] = self._failure_of(step, result, sandbox)
        # The steps that are left need another set-up.
        return await self._try_steps(wanted)

    def _next_step(self, wanted: Callable[[Step], bool], done: set[str]) -> Step | None:
        untried = set(self.detection.replaceable(self.failures)) - done
        for step in self._plan.steps:
            # A build runs in each workspace, since later steps may need what it leaves there.
            is_due = step.kind == "build" or (wanted(step) and step.line not in self._passed)
            if is_due and step.line in untried:
                return step
        return None

    def _failure_of(self, step: Step, result: CommandResult, sandbox: str) -> Failure:
        printed = result.output
        if result.ok:
            return Failure("it finds no test")
        if result.timed_out:
            return Failure("it runs out of time here")
        if denial := self._denial(printed, sandbox, "ci"):
            return Failure(f"it cannot run here. {denial}", output.shows_failing_tests(printed))
        is_red = output.shows_failing_tests(printed)
        if step.kind != "test":
            is_red = not output.lacks_something(printed)
        what = "it fails before any change" if is_red else "it does not work here"
        return Failure(f"{what}: {output.last_error(printed)}", is_red)

    async def _find_failing_installs(self) -> bool:
        """Note which parts of set-up fail. Return False if none of them can be replaced."""
        setup = self._plan.setup
        replaceable = set(self.detection.replaceable(self.failures))
        if replaceable.isdisjoint(setup.commands):
            return False
        # Only set-up reaches the registries, so the parts are tried in a set-up of their own.
        config = self.detection.config_with_setup(_reporting_script(setup))
        async with self._workspace(config) as (workspace, sandbox):
            printed = (await workspace.prepare()).output
        failed = {setup.commands[int(n)]: log for n, log in _FAILED_INSTALL.findall(printed)}
        for command, log in failed.items():
            cause = self._denial(log, sandbox, "setup") or output.last_error(log)
            self.failures[command] = Failure(f"it fails here: {cause}")
        return not replaceable.isdisjoint(failed)

    def _denial(self, printed: str, sandbox: str, stage: str) -> str | None:
        root = self.paths.repo.root
        return explain_denial(printed, config=self.config, root=root, sandbox=sandbox, stage=stage)

    @asynccontextmanager
    async def _workspaces(self, config: Config) -> AsyncIterator[Workspaces]:
        """Open a pool for one set-up command, which a pool cannot change."""
        secrets = await asyncio.to_thread(Secrets.from_config, config, self.paths.repo.root)
        config = replace(config, asks_person=False)  # A start does not wait for a mere guess.
        workspaces = await open_workspaces(self.paths, config, secrets, self.events)
        try:
            yield workspaces
        finally:
            await workspaces.close()

    @asynccontextmanager
    async def _workspace(self, config: Config) -> AsyncIterator[tuple[Workspace, str]]:
        async with self._workspaces(config) as workspaces:
            yield await workspaces.open(Lease(purpose="ci", commit=self.tip)), workspaces.sandbox


def _reporting_script(setup: SetupPlan) -> str:
    """Write a script that prints, for `_FAILED_INSTALL`, each part of set-up that fails."""
    lines = []
    for number, command in enumerate(setup.commands):
        report = f'echo "failed install {number}:"; echo "$log" | tail -n 12; echo end of install'
        # Nothing can be added to an environment that could not be made.
        then = "exit 1" if command in setup.installers else "true"
        lines.append(f"log=$( ({command}) 2>&1 ) || {{ {report}; {then}; }}")
    # It always fails, so that no workspace takes its result for a finished set-up.
    return "\n".join([*lines, "exit 1"])
