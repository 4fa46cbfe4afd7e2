"""`run.json`, which lets a run resume after a crash, and the lock that allows one run per team."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from gitteam.errors import Damaged, GitteamError
from gitteam.paths import TeamPaths
from gitteam.records import from_record, read_record
from gitteam.storage import file_lock, write_json

VERSION = 1


def _new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


@dataclass(kw_only=True)
class RunInfo:
    id: str = field(default_factory=_new_run_id)
    pid: int = field(default_factory=os.getpid)
    started: float = field(default_factory=time.time)
    goal: str | None = None
    target: str | None = None
    ci: str | None = None
    setup: str | None = None
    """These two were detected when the run began, and it keeps them when it resumes."""
    budget_usd: float | None = None
    """Set once a person changes the budget during the run."""
    planned: bool = False
    checks: int = 0
    """How often the lead has checked the result against the goal."""
    checked: list[str] = field(default_factory=list)
    """The tasks that the last check covered, each as `ID@ATTEMPT`."""
    to_check: list[str] = field(default_factory=list)
    """The tasks of a check that could not be made."""
    question: str = ""
    """What the lead has asked the person, until it has the answer."""
    unmet: str = ""
    """Why the lead has given up the goal."""
    finished: bool = False

    starting: bool = False
    """The run holds the lock but is still in preflight, so only `pid` is known."""

    @property
    def name(self) -> str:
        return f"process {self.pid}" if self.starting else f"run {self.id}, process {self.pid}"

    def begin(self, paths: TeamPaths) -> None:
        """Store this as the team's run, once preflight has passed."""
        self._save(paths)
        self.announce(paths)

    def announce(self, paths: TeamPaths) -> None:
        """Name this run in the lock file. A debate or chat does only this, and keeps `run.json`."""
        _lock_file(paths).write_text(f"{self.pid} {self.id}")

    def record_plan(self, paths: TeamPaths) -> None:
        self.planned = True
        self._save(paths)

    def record_check(self, paths: TeamPaths, checked: list[str]) -> None:
        self.checks, self.checked = self.checks + 1, checked
        self._save(paths)

    def put_off_check(self, paths: TeamPaths, task_ids: list[str]) -> None:
        """The person's next start allows as many checks as the first."""
        self.checks, self.to_check = 0, task_ids
        self._save(paths)

    def record_question(self, paths: TeamPaths, question: str) -> None:
        self.question = question
        self._save(paths)

    def record_unmet(self, paths: TeamPaths, reason: str) -> None:
        self.planned, self.unmet = True, reason
        self._save(paths)

    def record_budget(self, paths: TeamPaths, usd: float) -> None:
        self.budget_usd = usd
        self._save(paths)

    def record_end(self, paths: TeamPaths) -> None:
        self.finished = True
        self._save(paths)

    def _save(self, paths: TeamPaths) -> None:
        # Without this record a resumed run would get a new budget, so it is kept twice.
        for file in (_run_file(paths), _spare_file(paths)):
            write_json(file, {"version": VERSION, **asdict(self)})


def last_run(paths: TeamPaths) -> RunInfo | None:
    for file in (_run_file(paths), _spare_file(paths)):
        with suppress(Damaged):
            if run := from_record(RunInfo, read_record(file, VERSION, {"id": str})):
                return run
    if _run_file(paths).exists():
        raise Damaged(f"{_run_file(paths)} is damaged.")
    return None


def active_run(paths: TeamPaths) -> RunInfo | None:
    if not _lock_file(paths).exists():
        return None
    try:
        with file_lock(_lock_file(paths), wait=False, shared=True):
            return None
    except BlockingIOError:
        pid, _, run_id = _lock_file(paths).read_text("ascii", "replace").partition(" ")
    if run_id and (last := last_run(paths)) and last.id == run_id:
        return last
    return RunInfo(id=run_id, pid=int(pid) if pid.isdecimal() else 0, starting=not run_id)


def resumed_or_new(paths: TeamPaths, goal: str | None) -> RunInfo:
    """Resume the last run, with what it has spent, unless it finished or the goal differs."""
    last = last_run(paths)
    if last and not last.finished and goal in (None, last.goal):
        return replace(last, pid=os.getpid())
    return RunInfo(goal=goal)


@contextmanager
def only_run(paths: TeamPaths) -> Iterator[None]:
    """Hold the team's run lock, or raise an error that names the run that has it."""
    with ExitStack() as held:
        # `active_run` holds the lock for an instant when it looks.
        for _ in range(25):
            try:
                held.enter_context(file_lock(_lock_file(paths), wait=False))
                break
            except BlockingIOError:
                time.sleep(0.02)
        else:
            other = active_run(paths)
            name = f" ({other.name})" if other else ""
            raise GitteamError(
                f"Team `{paths.team}` is already running{name}.",
                "Follow it with `gitteam watch`, end it with `gitteam stop`, "
                "or start another team with --team NAME.",
            )
        _lock_file(paths).write_text(str(os.getpid()))
        yield


def _run_file(paths: TeamPaths) -> Path:
    return paths.state / "run.json"


def _spare_file(paths: TeamPaths) -> Path:
    return paths.state / "run.spare.json"


def _lock_file(paths: TeamPaths) -> Path:
    return paths.state / "run.lock"
