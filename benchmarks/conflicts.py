"""Compares the model calls of tasks that conflict with those of the same tasks that do not."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task
from gitteam.board.board import Board
from gitteam.demo.script import ScriptedReply, call, lead, reviewer, say, ship, teammate
from gitteam.events import ChangeReturned
from tests.support.model_request import RecordedRequest
from tests.support.scripted_model import ScriptedModel

FILES = {"NEWS.md": "# News\n", "list.txt": "entries:\n"}


@dataclass(frozen=True)
class Job:
    """What a teammate does, as shell commands in which {entry} stands for its own entry."""

    edit: str
    resolve: str


APART = Job("echo {entry} > {entry}.txt", "false")
CHANGELOG = Job("echo {entry} >> NEWS.md", "git show HEAD^2:NEWS.md > NEWS.md")
ONE_LINE = Job('echo "$(cat list.txt) {entry}" > list.txt', "git show HEAD^2:list.txt > list.txt")


@dataclass(frozen=True)
class Counts:
    calls: int
    parked: int
    returns: int


def measure(scratch: Path) -> list[Figure]:
    figures = []
    for tasks, teammates in ((8, 8), (20, 10)):
        size = f"{tasks} tasks on {teammates} teammates"
        apart = count(scratch / f"apart-{tasks}", APART, tasks, teammates)
        news = count(scratch / f"news-{tasks}", CHANGELOG, tasks, teammates)
        line = count(scratch / f"line-{tasks}", ONE_LINE, tasks, teammates)
        figures.append(_figure(f"{size} each add a line to one changelog", news, apart, 2))
        figures.append(_figure(f"{size} all edit one line", line, apart, 3))
    return figures


def count(root: Path, job: Job, tasks: int, teammates: int) -> Counts:
    """Run the tasks. Raise if an entry of a task that landed is missing, or is there twice."""
    workload = Workload(root, FILES, map(task, range(tasks)), ci="true", teammates=teammates)
    with ScriptedModel() as model:

        def all_have_begun() -> bool:
            return len(model.requests) >= min(tasks, teammates)

        for number in range(tasks):
            reply = _teammate(job, f"entry{number}", all_have_begun)
            model.on(teammate(task(number).body), reply, repeat=True)
        model.on(reviewer(), ship(), repeat=True)
        model.on(lead(), say("A person has to look at it."), repeat=True)
        with workload.running(model, may_park=True):
            pass
    landed = [each for each in Board(workload.paths).tasks().values() if each.finished]
    text = " ".join(path.read_text() for path in root.glob("*.*") if path.is_file())
    if sorted(re.findall(r"entry(\d+)", text)) != sorted(each.id[1:] for each in landed):
        raise RuntimeError(f"The target does not hold each landed entry once:\n{text}")
    return Counts(len(model.requests), tasks - len(landed), len(workload.events(ChangeReturned)))


def _teammate(
    job: Job, entry: str, may_begin: Callable[[], bool]
) -> Callable[[RecordedRequest], ScriptedReply]:
    """Edit and then submit. After a conflict, make the edit again on the target's version."""

    def reply(request: RecordedRequest) -> ScriptedReply:
        if request.turn % 2:
            return submit()
        command = f"{job.resolve} && {job.edit}" if request.turn else job.edit
        return call("Bash", command=command.format(entry=entry)).once(may_begin)

    return reply


def _figure(what: str, counts: Counts, apart: Counts, target: int) -> Figure:
    measured = (
        f"{counts.calls / apart.calls:.2f} times the model calls of tasks that do not conflict "
        f"({counts.calls} against {apart.calls}); {counts.returns} came back, "
        f"{counts.parked} parked"
    )
    met = counts.calls <= target * apart.calls and not counts.parked
    return Figure(what, measured, f"at most {target}; none parked", met)
