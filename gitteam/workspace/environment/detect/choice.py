"""Fills in `setup` and `ci`, and remembers which guesses failed so that none is tried twice."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from gitteam.config import Config, Detected
from gitteam.git.index import tracked_files
from gitteam.git.project_files import CheckoutFiles
from gitteam.paths import TeamPaths
from gitteam.storage import write_json
from gitteam.workspace.environment.detect.folder import Folder
from gitteam.workspace.environment.detect.guesses import Guesses
from gitteam.workspace.environment.detect.installs import SetupPlan
from gitteam.workspace.environment.detect.plan import Failure, Failures, Plan, make_plan

VERSION = 1
# A guess that failed may work once one of these has changed.
_SETTINGS = (
    *("ci", "setup", "services", "sandbox", "image", "cluster", "network", "hosts", "ports"),
    *("env", "read", "copy", "setup_env", "setup_read", "ci_timeout", "setup_timeout"),
)


def with_detected(config: Config, paths: TeamPaths) -> Config:
    """Fill in the commands that are not set, with the best guesses not known to fail. It blocks."""
    if config.detected:
        return config
    detection = Detection(config, paths)
    return detection.config_without(detection.tried.failures if detection.tried else {})


@dataclass(frozen=True, kw_only=True)
class Tried:
    """What came of trying the guesses. It holds as long as `inputs` is the same."""

    inputs: str
    started_in: str = ""
    tree: str = ""
    failures: Failures = field(default_factory=dict)


class Detection:
    def __init__(self, config: Config, paths: TeamPaths) -> None:
        """Read the project's files. This blocks."""
        self._config, self._file = config, paths.state / "detected.json"
        stored = _load(self._file)
        root = paths.repo.root
        self._started_in = stored.started_in if stored else ""
        if config.started_in and root in config.started_in.parents:
            self._started_in = str(config.started_in.relative_to(root))
        top = Folder(CheckoutFiles(root), frozenset(tracked_files(paths.repo.git)))
        self._guesses = Guesses.find(top, self._started_in)
        self._inputs = self._digest_of_inputs()
        self.tried = stored if stored and stored.inputs == self._inputs else None

    def plan_without(self, failures: Failures) -> Plan:
        plan = make_plan(self._guesses, failures, self._config.ci)
        if self._config.setup is None:
            return plan
        # Only the detected set-up is known to install nothing but what can be lent.
        installs = plan.setup.installs if self._config.setup == plan.setup.line else (None,)
        return replace(plan, setup=SetupPlan(relock=plan.setup.relock, installs=installs))

    def config_without(self, failures: Failures) -> Config:
        config, plan = self._config, self.plan_without(failures)
        detected = Detected(
            ci=config.ci is None,
            setup=config.setup is None,
            relock=plan.setup.relock,
            installs=plan.setup.installs,
            left_out=plan.left_out,
        )
        return replace(
            config,
            ci=(plan.ci or None) if detected.ci else config.ci,
            setup=plan.setup.line if detected.setup else config.setup,
            detected=detected,
        )

    def config_with_setup(self, setup: str) -> Config:
        return replace(self._config, setup=setup, detected=Detected())

    def replaceable(self, failures: Failures) -> list[str]:
        """List the plan's commands that would be dropped or replaced if they failed."""
        plan = self.plan_without(failures)

        def changes_the_plan(command: str) -> bool:
            other = self.plan_without({**failures, command: Failure("")})
            return (other.setup.line, other.ci) != (plan.setup.line, plan.ci)

        commands = (*plan.setup.commands, *(step.line for step in plan.steps))
        return [each for each in commands if each not in failures and changes_the_plan(each)]

    def remember(self, tree: str, failures: Failures) -> None:
        tried = Tried(
            inputs=self._inputs, started_in=self._started_in, tree=tree, failures=failures
        )
        write_json(self._file, {"version": VERSION, **asdict(tried)})

    def _digest_of_inputs(self) -> str:
        guesses, plan = self._guesses, self.plan_without({})
        programs = {tool.split()[0] for step in plan.steps for tool in step.tools if tool.strip()}
        inputs = (
            sorted(guesses.top.texts_read.items()),
            [getattr(self._config, name) for name in _SETTINGS],
            [plan.setup.line, plan.ci, plan.setup.installs],
            sorted(filter(shutil.which, programs)),
        )
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def _load(path: Path) -> Tried | None:
    """If the file is damaged, the guesses are tried again, which loses nothing."""
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
        stored = json.loads(path.read_bytes())
        if stored.pop("version") == VERSION:
            failures = {
                command: Failure(**each) for command, each in stored.pop("failures").items()
            }
            return Tried(**stored, failures=failures)
    return None
