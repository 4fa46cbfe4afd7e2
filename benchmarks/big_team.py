"""Compares a large team's time with the least that it needs, and measures gitteam's memory."""

import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task, write
from gitteam.demo.script import ScriptedReply, reviewer, ship, teammate
from gitteam.events import ChangeLanded
from tests.support.model_request import RecordedRequest
from tests.support.scripted_model import ScriptedModel

TEAMMATES, TASKS_EACH = 100, 3
MODEL_SECONDS, REVIEW_SECONDS, CI_SECONDS = 30, 2, 4


def measure(
    scratch: Path, teammates: int = TEAMMATES, model_seconds: float = MODEL_SECONDS
) -> list[Figure]:
    tasks = [task(number) for number in range(teammates * TASKS_EACH)]
    workload = Workload(
        scratch / "project",
        {"start.txt": "start\n"},
        tasks,
        ci=f"sleep {CI_SECONDS}",
        ci_parallel=teammates,
        teammates=teammates,
        budget_usd=1000,
    )

    def write_own_file(request: RecordedRequest) -> ScriptedReply:
        number = re.findall(r"Job <(\d+)>", request.first_message)[0]
        return write(f"{number}.txt", f"{number} is done\n").after(model_seconds)

    with ScriptedModel() as model:
        model.on(teammate(), write_own_file, submit(), by_turn=True)
        model.on(reviewer(), ship().after(REVIEW_SECONDS), repeat=True)
        with workload.running(model) as run:
            process, peak = psutil.Process(run.pid), 0.0
            while run.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss / 2**20)
                time.sleep(0.1)
    seconds = workload.events(ChangeLanded)[-1].time - model.requests[0].time
    least = TASKS_EACH * model_seconds + CI_SECONDS
    return [
        Figure(
            f"{len(tasks)} tasks on {teammates} teammates",
            f"{seconds / least:.2f} times the {least} s floor ({seconds:.1f} s)",
            "at most 1.15",
            seconds <= 1.15 * least,
        ),
        Figure(
            "Memory of the gitteam process in that run",
            f"{peak:.0f} MiB",
            "at most 250 MiB",
            peak <= 250,
        ),
    ]
