"""A gate on a real repository, with a reviewer and CI runs whose timing a test controls."""

import asyncio
import os
from collections import defaultdict
from dataclasses import replace

from gitteam.config import Config
from gitteam.events import EventLog, TrainChanged
from gitteam.gate.base import Submission
from gitteam.gate.ci import WorkspaceRunner
from gitteam.gate.gate import Gate
from gitteam.gate.landers.local import LocalLander
from gitteam.git import process
from gitteam.git.refs import commit_of
from gitteam.review.base import Review
from gitteam.secrets import Secrets
from gitteam.workspace.base import CommandResult


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def faults_in(files):
    """Act as the project's CI: no file may say BAD, and `needs NAME` requires that file."""
    return [
        f"{name}: {line}"
        for name, text in files.items()
        for line in text.splitlines()
        if line == "BAD" or (line.startswith("needs ") and line[6:] not in files)
    ]


class Pausable:
    """Makes `wait(name)` block from `hold(name)` until `release(name)`."""

    def __init__(self):
        self.held = {}

    def hold(self, *names):
        self.held.update({name: asyncio.Event() for name in names})

    def release(self, *names):
        for name in names:
            self.held.pop(name).set()

    async def wait(self, name):
        if name in self.held:
            await self.held[name].wait()


class FakeReviewer(Pausable):
    def __init__(self):
        super().__init__()
        self.answers = defaultdict(lambda: "SHIP")
        self.requests = []
        self.shipped = set()

    async def review(self, request):
        self.requests.append(request)
        await self.wait(request.task_id)
        answer = self.answers[request.task_id]
        if isinstance(answer, Review):
            return answer
        if answer == "SHIP":
            self.shipped.add(request.head)
        return Review(verdict=answer, summary=f"The verdict is {answer}.")


class FakeWorkspaces(Pausable):
    """Workspaces that judge a commit by `faults_in`. A run waits while any of its files is held."""

    sandbox = "fake"

    def __init__(self, rig):
        super().__init__()
        self.rig = rig
        self.started, self.cancelled, self.passed = [], [], []
        self.next_results = []
        self.setup = CommandResult(exit_code=0, output="")
        self.open_now = self.most_open = 0

    async def open(self, lease):
        self.open_now += 1
        self.most_open = max(self.most_open, self.open_now)
        return FakeWorkspace(self, lease.commit)


class FakeWorkspace:
    def __init__(self, ci, commit):
        self.ci, self.commit = ci, commit

    async def prepare(self):
        return self.ci.setup

    async def run(self, command, *, timeout, log):
        files = self.ci.rig.files(self.commit)
        names = set(files) - {"README.md"}
        self.ci.started.append(names)
        try:
            for name in files:
                await self.ci.wait(name)
        except asyncio.CancelledError:
            self.ci.cancelled.append(names)
            raise
        if self.ci.next_results:
            result = self.ci.next_results.pop(0)
            if isinstance(result, Exception):
                raise result
            return result
        faults = faults_in(files)
        if not faults:
            self.ci.passed.append(
                process.run(self.ci.rig.git, "rev-parse", self.commit + "^{tree}")
            )
        return CommandResult(exit_code=1 if faults else 0, output="\n".join(faults))

    async def close(self):
        self.ci.open_now -= 1


class Rig:
    def __init__(self, project):
        self.project = project
        self.paths = project.paths
        self.git = self.paths.repo.git
        self.reviewer = FakeReviewer()
        self.ci = FakeWorkspaces(self)
        self.events = []
        self.recorded = []
        self.gates = []
        self.restart()

    def restart(
        self, secrets=None, workspaces=None, reviewer=None, ci_runner=None, lander=None, **settings
    ):
        """Make a new gate, which shares only files with those before it."""
        log = EventLog()
        log.emit = self.events.append
        config = replace(Config(ci="check", ci_parallel=4), **settings)
        self.lander = lander or LocalLander(self.project.paths, "main")
        self.gate = Gate(
            paths=self.project.paths,
            config=config,
            ci_runner=ci_runner or WorkspaceRunner(config, workspaces or self.ci),
            reviewer=reviewer or self.reviewer,
            lander=self.lander,
            events=log,
            secrets=secrets or Secrets(),
            workspaces=workspaces,
        )
        self.gates.append(self.gate)

    @property
    def tip(self):
        return commit_of(self.git, "refs/heads/main")

    @property
    def train(self):
        changes = self.seen(TrainChanged)
        return changes[-1].task_ids if changes else []

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def landed(self):
        trailers = "--format=%(trailers:key=Gitteam-Task,valueonly)"
        return process.run(self.git, "log", "--reverse", trailers, "refs/heads/main").split()

    def files(self, commit="refs/heads/main"):
        files = defaultdict(str)
        for line in process.run(self.git, "grep", "-z", "-I", "", commit).splitlines():
            name, text = line.removeprefix(f"{commit}:").split("\0")
            files[name] += text + "\n"
        return dict(files)

    def commit(self, files, *parents):
        """Make a commit without any checkout. A content of None deletes the file."""
        index = self.paths.repo.common_dir / "test-index"
        git = self.git.with_env(GIT_INDEX_FILE=str(index))
        process.run(git, "read-tree", parents[0])
        for name, content in files.items():
            if content is None:
                process.run(git, "update-index", "--force-remove", name)
            else:
                blob = process.run(git, "hash-object", "-w", "--stdin", stdin=os.fsencode(content))
                process.run(git, "update-index", "--add", "--cacheinfo", "100644", blob, name)
        options = [word for parent in parents for word in ("-p", parent)]
        return process.run(
            git, "commit-tree", "-m", "Work", *options, process.run(git, "write-tree")
        )

    def work(self, task_id, files=None, on=None, **fields):
        """Make a submission that writes `files`; by default one that is named after the task."""
        tip = self.tip
        commit = self.commit({task_id: "fine\n"} if files is None else files, on or tip)
        defaults = {"base": tip, "message": f"Do {task_id}", "title": f"Task {task_id}"}
        return Submission(task_id=task_id, commit=commit, **{**defaults, **fields})

    async def record(self, landing):
        self.recorded.append(landing)

    def submit(self, submission, before_landing=None):
        return asyncio.create_task(self.gate.submit(submission, before_landing or self.record))

    async def enqueue(self, *submissions):
        """Submit so that the train holds them in this order."""
        submits = []
        for submission in submissions:
            before = len(self.events)
            submits.append(self.submit(submission))
            await until(
                lambda task=submission.task_id, before=before: any(
                    task in getattr(event, "task_ids", ()) for event in self.events[before:]
                )
            )
        return submits
