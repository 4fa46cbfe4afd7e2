"""Runs CI on a commit, and remembers which trees passed."""

import asyncio
import hashlib
import json
import os
import shutil
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, Protocol, TypedDict
from weakref import WeakValueDictionary

from gitteam.config import CONFIG_FILE, Config, Detected
from gitteam.errors import GitteamError
from gitteam.events import CIFinished, CIOutcome, CIStarted, EventLog
from gitteam.gate.candidate import Candidate
from gitteam.gate.runner_output import ran_tests
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir, write_json
from gitteam.workspace.base import CI_LOGS, Lease, Refusal, WorkspaceLost, Workspaces
from gitteam.workspace.running.long_output import CUT_MARK

VERSION = 1
RERUNS_AFTER_A_KILL = 2
_NO_SPACE = "no space left on device"
_LITTLE_SPACE = 1 << 30
_NO_TESTS = (
    "The command exited with 0, but it reports no test that ran, and that does not count as a "
    "pass. Keep the tests running, and the test runner's summary in the output."
)


@dataclass(frozen=True, kw_only=True)
class CIRun:
    tree: str
    command: str
    outcome: CIOutcome
    log: Path
    output: str = ""
    stage: Literal["setup", "ci"] = "ci"
    sandbox: str = ""
    ran_tests: bool | None = None
    """This is None if the output does not show whether any test ran."""
    refusals: tuple[Refusal, ...] = ()

    @property
    def ok(self) -> bool:
        return self.outcome in ("green", "flaky", "remembered")

    @property
    def report(self) -> str:
        """Describe the failure for the author and the next reviewer."""
        what = "Set-up" if self.stage == "setup" else "CI"
        how = {"timeout": "ran out of time", "killed": "was killed"}.get(self.outcome, "failed")
        report = f"{what} (`{self.command}`) {how}:\n\n{self.output.strip() or '(no output)'}"
        if CUT_MARK not in self.output:
            return report
        if self.stage == "setup":
            return f"{report}\n\nTo see what is left out, call Setup."
        return f"{report}\n\nTo see what is left out, use Read or Grep on {CI_LOGS}/{self.log.name}"


def ci_command(config: Config) -> str:
    if config.ci and config.ci.strip():
        return config.ci
    raise GitteamError(
        "No CI command is set or detected, and without one nothing can land.",
        f'Pass --ci "COMMAND", or put a line such as ci = "make test" in {CONFIG_FILE}.',
    )


def guess_note(config: Config, run: CIRun) -> str:
    """If the command that failed was detected, say so and name its setting."""
    detected = config.detected or Detected()
    if run.stage == "setup" and detected.setup:
        return f" The command was a guess: set `setup` in {CONFIG_FILE} to your own."
    if run.stage == "ci" and detected.ci:
        return f" The command was a guess: name your own with --ci, or `ci` in {CONFIG_FILE}."
    return ""


class CIRunner(Protocol):
    """Tests the tree of one commit, once."""

    def environment(self) -> Sequence[object]:
        """List, as JSON values, what else must be the same for an earlier pass to count."""

    def test(self, commit: str, run: CIRun) -> AbstractAsyncContextManager[CIRun]:
        """Yield `run` with its outcome and output, then clean up. It may raise WorkspaceLost."""


@dataclass(frozen=True)
class WorkspaceRunner:
    """Runs setup and then the CI command, on a clean checkout in a sandbox."""

    config: Config
    workspaces: Workspaces

    def environment(self) -> Sequence[object]:
        return self.config.setup, self.config.services, self.workspaces.sandbox, self.config.image

    @asynccontextmanager
    async def test(self, commit: str, run: CIRun) -> AsyncIterator[CIRun]:
        config = self.config
        workspace = await self.workspaces.open(Lease(purpose="ci", commit=commit))
        try:
            result = await workspace.prepare()
            if result.ok:
                test = partial(workspace.run, run.command, timeout=config.ci_timeout, log=run.log)
                while (result := await test()).may_retry:
                    pass  # The person has allowed a host that it was refused.
            else:
                setup = config.setup or "; ".join(config.services)
                run = replace(run, stage="setup", command=setup)
            outcome: CIOutcome = "green" if result.ok else "red"
            if result.timed_out:
                outcome = "timeout"
            elif result.killed:
                outcome = "killed"
            run = replace(run, output=result.output, refusals=result.refusals)
            yield replace(run, outcome=outcome, sandbox=self.workspaces.sandbox)
        finally:
            await workspace.close()


class _About(TypedDict):
    """The fields of a CI event that say whose changes it is about."""

    task_id: str | None
    batch: list[str]


def _about(task_ids: Sequence[str]) -> _About:
    batch = list(task_ids) if len(task_ids) > 1 else []
    return _About(task_id=task_ids[-1] if task_ids else None, batch=batch)


class CI:
    """Adds retries, a limit on parallel runs, remembered passes and events to any runner."""

    def __init__(
        self, paths: TeamPaths, config: Config, runner: CIRunner, events: EventLog
    ) -> None:
        self._command = ci_command(config)
        self._retries = config.ci_retries
        self._paths = paths
        self._runner = runner
        self._events = events
        self._slots = asyncio.Semaphore(config.ci_parallel)
        self._tree_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._red_logs: dict[str, Path] = {}
        self._warned_of_no_tests = False

    async def run(self, commit: str, tree: str, *task_ids: str) -> CIRun:
        """Test `commit`, with retries, unless its `tree` has passed before."""
        about = _about(task_ids)
        async with self._tree_locks.setdefault(tree, asyncio.Lock()):
            if remembered := self._earlier_pass(tree):
                self._emit_result(remembered, commit, about, seconds=0)
                return remembered
            async with self._slots:
                reds = kills = 0
                while True:
                    run = await self._run_once(commit, tree, about)
                    if run.outcome == "killed":
                        kills += 1
                    elif not run.ok:
                        reds += 1
                        self._red_logs[tree] = run.log
                    if run.ok or reds > self._retries or kills > RERUNS_AFTER_A_KILL:
                        return run

    async def run_candidate(self, candidate: Candidate, *task_ids: str) -> CIRun:
        """Like `run`, but a pass counts as red if the change made CI stop running tests."""
        run = await self.run(candidate.commit, candidate.tree, *task_ids)
        if not run.ok or run.ran_tests:
            return run
        # The lock is held for as long as CI is running on the parent.
        async with self._tree_locks.setdefault(candidate.parent_tree, asyncio.Lock()):
            before = self._earlier_pass(candidate.parent_tree)
        if run.ran_tests is False:
            before = before or await self.run(candidate.parent, candidate.parent_tree)
            if before.ran_tests is False:
                self.warn_of_no_tests()
                return run
        elif not (before and before.ran_tests):
            return run
        what = "change" if len(task_ids) == 1 else "batch"
        self._events.warn(f"CI runs no test after this {what}, so it counts as red.", task_ids[-1])
        return replace(run, outcome="red", output=f"{run.output.rstrip()}\n\n{_NO_TESTS}")

    def warn_of_no_tests(self) -> None:
        if not self._warned_of_no_tests:
            self._warned_of_no_tests = True
            self._events.warn(
                f"CI (`{self._command}`) passes, but it runs no test. Until the project has "
                "one, only the reviewer checks that a change works."
            )

    async def _run_once(self, commit: str, tree: str, about: _About) -> CIRun:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{commit[:12]}-{os.urandom(2).hex()}.log"
        log = private_dir(self._paths.ci_logs) / name
        run = CIRun(tree=tree, command=self._command, outcome="cancelled", log=log)
        self._events.emit(CIStarted(**about, candidate=commit, log=name))
        started = time.monotonic()
        try:
            # A pass is recorded before the runner cleans up, which may be interrupted.
            async with self._runner.test(commit, run) as result:
                result = replace(result, ran_tests=await asyncio.to_thread(_ran_tests, result))
                if result.ok:
                    self._record_pass(result)
                else:
                    self._raise_if_disk_is_full(result)
            is_flaky = result.ok and tree in self._red_logs
            run = replace(result, outcome="flaky") if is_flaky else result
        except WorkspaceLost as error:
            run = replace(run, outcome="killed", output=str(error))
        finally:
            if not log.exists():
                log.write_text(run.output, "utf-8", "replace")
            self._emit_result(run, commit, about, time.monotonic() - started)
        return run

    def _raise_if_disk_is_full(self, run: CIRun) -> None:
        """A test may print such an error on purpose, so the disk is asked as well."""
        folder = private_dir(self._paths.workspaces)
        if _NO_SPACE in run.output.lower() and shutil.disk_usage(folder).free < _LITTLE_SPACE:
            raise GitteamError(
                f"CI ran out of disk space in {folder}, so it says nothing about the code.",
                "Free some space there, or move the workspaces with GITTEAM_HOME.",
            )

    def _emit_result(self, run: CIRun, commit: str, about: _About, seconds: float) -> None:
        finished = CIFinished(
            **about, candidate=commit, outcome=run.outcome, seconds=seconds, log=run.log.name
        )
        self._events.emit(finished)
        if run.outcome == "flaky":
            red_log = self._red_logs[run.tree]
            text = f"CI is flaky: the same files failed, then passed. See {red_log}"
            self._events.warn(text, about["task_id"])

    def _record_pass(self, run: CIRun) -> None:
        record = {"version": VERSION, "tree": run.tree, "command": self._command}
        write_json(
            self._record_path(run.tree), {**record, "log": str(run.log), "ran_tests": run.ran_tests}
        )

    def _earlier_pass(self, tree: str) -> CIRun | None:
        """Return None also if the record is damaged, so that CI runs again."""
        try:
            record = json.loads(self._record_path(tree).read_bytes())
            log = Path(record["log"])
            # A record of release 0.1 lacks the field.
            tests = record["ran_tests"] if "ran_tests" in record else ran_tests(_text_of(log))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        return CIRun(
            tree=tree, command=self._command, outcome="remembered", log=log, ran_tests=tests
        )

    def _record_path(self, tree: str) -> Path:
        key = json.dumps([VERSION, tree, self._command, *self._runner.environment()])
        return self._paths.shared / "green" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"


def _ran_tests(run: CIRun) -> bool | None:
    """Prefer the log, since the middle of a long output is left out of `output`."""
    return ran_tests(_text_of(run.log) if run.log.exists() else run.output)


def _text_of(log: Path) -> str:
    return log.read_text("utf-8", "replace")
