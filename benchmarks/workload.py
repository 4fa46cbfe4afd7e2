"""A sample repository with a board, and a real `gitteam run` on it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.demo.script import ScriptedReply, call
from gitteam.events import ChangeLanded, Event, read_events
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from tests.support.scripted_model import ScriptedModel

_E = TypeVar("_E", bound=Event)


class Workload:
    def __init__(
        self, root: Path, files: Mapping[str, str], tasks: Iterable[Task], **settings: object
    ) -> None:
        self.root = root
        config = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        for name, content in {**files, ".gitteam/config.toml": config}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)
        self.git("init", "-q")
        self.git("add", ".")
        self.git("-c", "gc.auto=0", "commit", "-qm", "Start")
        self.git("gc", "-q")
        self.paths = TeamPaths(Repo.discover(root))
        Board(self.paths).add(*tasks)

    def git(self, *args: str) -> float:
        """Run git as a user would, and return the seconds it took."""
        started = time.perf_counter()
        subprocess.run(["git", *args], cwd=self.root, check=True)
        return time.perf_counter() - started

    @contextmanager
    def running(
        self, model: ScriptedModel, *, may_park: bool = False
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start a run. Leaving the block waits for it, and fails unless every task has landed."""
        with tempfile.TemporaryFile("w+") as output:
            with subprocess.Popen(
                [sys.executable, "-m", "gitteam", "run", "--yes"],
                cwd=self.root,
                env={**os.environ, "ANTHROPIC_BASE_URL": model.url},
                stdout=output,
                stderr=output,
            ) as run:
                yield run
            if run.returncode not in ((0, 1) if may_park else (0,)) or model.failures:
                output.seek(0)
                raise RuntimeError("\n".join([output.read()[-3000:], *model.failures[:1]]))

    def run(self, model: ScriptedModel) -> float:
        """Run, and return the seconds from the first model request to the last landing."""
        with self.running(model):
            pass
        return self.events(ChangeLanded)[-1].time - model.requests[0].time

    def events(self, kind: type[_E]) -> list[_E]:
        return [event for event in read_events(self.paths.events)[0] if isinstance(event, kind)]


def task(number: int, after: tuple[str, ...] = ()) -> Task:
    """Make a task with a unique body, by which a script recognizes its conversation."""
    return Task(id=f"t{number}", title=f"Task {number}", body=f"Job <{number}>.", after=after)


def write(name: str, content: str = "done\n") -> ScriptedReply:
    return call("Write", file_path=name, content=content)


def submit() -> ScriptedReply:
    return call("Submit", summary="Do the job")
