"""Running CI on a clean checkout of one commit, and remembering what passed."""

import asyncio
import hashlib
import json
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import CIFinished, CIOutcome, CIStarted, EventLog, Notice
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir, write_json
from gitteam.workspace.base import CommandResult, Lease, WorkspaceLost, Workspaces

VERSION = 1
RERUNS_AFTER_A_KILL = 2

Stage = Literal["setup", "ci"]


@dataclass(frozen=True, kw_only=True)
class CIRun:
    tree: str
    command: str
    outcome: CIOutcome
    log: Path
    output: str = ""
    stage: Stage = "ci"

    @property
    def ok(self) -> bool:
        return self.outcome in ("green", "flaky", "remembered")

    @property
    def report(self) -> str:
        """What went wrong, for the author and the next reviewer."""
        what = "Set-up" if self.stage == "setup" else "CI"
        how = {"timeout": "ran out of time", "killed": "was killed"}.get(self.outcome, "failed")
        return f"{what} (`{self.command}`) {how}:\n\n{self.output.strip() or '(no output)'}"


class CI:
    def __init__(
        self, paths: TeamPaths, config: Config, workspaces: Workspaces, events: EventLog
    ) -> None:
        if not config.ci:
            raise GitteamError(
                "There is no CI command, so no change could be proven.",
                'Set one in .gitteam/config.toml, as in ci = "make test".',
            )
        self._command = config.ci
        self._paths = paths
        self._config = config
        self._workspaces = workspaces
        self._events = events
        self._slots = asyncio.Semaphore(config.ci_parallel)
        self._testing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._seen_red: dict[str, Path] = {}

    async def run(self, commit: str, tree: str, task_id: str | None = None) -> CIRun:
        """The result for `tree`, which is tested only if it has not passed before."""
        async with self._testing.setdefault(tree, asyncio.Lock()):
            if remembered := self._recall(tree):
                self._announce(remembered, commit, task_id, seconds=0)
                return remembered
            async with self._slots:
                return await self._run_with_retries(commit, tree, task_id)

    async def _run_with_retries(self, commit: str, tree: str, task_id: str | None) -> CIRun:
        reds = kills = 0
        while True:
            run = await self._run_once(commit, tree, task_id)
            if run.ok:
                return run
            if run.outcome == "killed":
                kills += 1
            else:
                reds += 1
                self._seen_red[tree] = run.log
            if reds > self._config.ci_retries or kills > RERUNS_AFTER_A_KILL:
                return run

    async def _run_once(self, commit: str, tree: str, task_id: str | None) -> CIRun:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{commit[:12]}-{os.urandom(2).hex()}.log"
        log = private_dir(self._paths.ci_logs) / name
        run = CIRun(tree=tree, command=self._command, outcome="cancelled", log=log)
        self._events.emit(CIStarted(task_id=task_id, candidate=commit, log=name))
        started = time.monotonic()
        try:
            run = await self._test(commit, run)
        except WorkspaceLost as error:
            run = replace(run, outcome="killed", output=str(error))
        finally:
            if not log.exists():
                log.write_text(run.output, "utf-8", "replace")
            self._announce(run, commit, task_id, time.monotonic() - started)
        return run

    async def _test(self, commit: str, run: CIRun) -> CIRun:
        workspace = await self._workspaces.open(Lease(purpose="ci", commit=commit))
        try:
            setup = await workspace.prepare()
            if not setup.ok:
                command = self._config.setup or "; ".join(self._config.services)
                return _judged(replace(run, stage="setup", command=command), setup)
            timeout = self._config.ci_timeout
            run = _judged(run, await workspace.run(self._command, timeout=timeout, log=run.log))
            if run.ok:
                record = {"tree": run.tree, "command": run.command, "log": str(run.log)}
                write_json(self._record_of(run.tree), {"version": VERSION, **record})
                if run.tree in self._seen_red:
                    return replace(run, outcome="flaky")
            return run
        finally:
            await workspace.close()

    def _announce(self, run: CIRun, commit: str, task_id: str | None, seconds: float) -> None:
        self._events.emit(
            CIFinished(
                task_id=task_id,
                candidate=commit,
                outcome=run.outcome,
                seconds=seconds,
                log=run.log.name,
            )
        )
        if run.outcome == "flaky":
            text = (
                f"CI is flaky: the same files failed, then passed. See {self._seen_red[run.tree]}"
            )
            self._events.emit(Notice(task_id=task_id, level="warning", text=text))

    def _recall(self, tree: str) -> CIRun | None:
        try:
            log = json.loads(self._record_of(tree).read_bytes())["log"]
        except (FileNotFoundError, ValueError):
            return None
        return CIRun(tree=tree, command=self._command, outcome="remembered", log=Path(log))

    def _record_of(self, tree: str) -> Path:
        config = self._config
        conditions = (config.setup, config.services, self._workspaces.sandbox, config.image)
        key = json.dumps([VERSION, tree, self._command, *conditions])
        return self._paths.shared / "green" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"


def _judged(run: CIRun, result: CommandResult) -> CIRun:
    outcome: CIOutcome = "green" if result.ok else "red"
    if result.timed_out:
        outcome = "timeout"
    elif result.killed:
        outcome = "killed"
    return replace(run, outcome=outcome, output=result.output)
