"""Measures prompt size, cache use and needless model calls over one task of 20 steps."""

import json
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task, write
from gitteam.demo.script import call, lead, reviewer, say, ship, teammate
from gitteam.events import CIFinished, ModelCalled, ReviewFinished
from tests.support.scripted_model import ScriptedModel

MODULES = 6
IDLE_SECONDS = 10


def measure(scratch: Path) -> list[Figure]:
    files = {
        f"module{n}.py": "".join(f"value_{n}_{line} = {line}\n" for line in range(100))
        for n in range(MODULES)
    }
    steps = []
    for n, name in enumerate(files):
        steps += [
            call("Read", file_path=name),
            call("Edit", file_path=name, old_string=f"value_{n}_0 = 0", new_string="first = 0"),
            call("Bash", command=f"head -20 {name}"),
        ]
    workload = Workload(scratch / "project", files, [task(0)], ci=f"sleep {IDLE_SECONDS}")
    with ScriptedModel() as model:
        model.on(
            teammate(), *steps, write("notes.txt"), submit(), say("Nothing to do."), repeat=True
        )
        model.on(reviewer(), ship(), repeat=True)
        model.on(lead(), say("Nothing to do."), repeat=True)
        workload.run(model)
    return [_prompt_size(model), _cache_share(workload), _needless_calls(workload, model)]


def _prompt_size(model: ScriptedModel) -> Figure:
    first = model.requests[0]
    size = len((first.system + json.dumps(first.body["tools"], separators=(",", ":"))).encode())
    what = "A coder's system prompt and tools"
    return Figure(what, f"{size / 1000:.1f} KB", "at most 10 KB", size <= 10_000)


def _cache_share(workload: Workload) -> Figure:
    calls = [event for event in workload.events(ModelCalled) if event.role == "coder"]
    repeated = sum(event.cache_read_tokens for event in calls)
    share = repeated / (repeated + sum(e.input_tokens + e.cache_write_tokens for e in calls))
    what = f"Input over a {len(calls)}-step task that repeats a cache-marked prefix"
    return Figure(what, f"{share:.1%}", "at least 90%", share >= 0.9)


def _needless_calls(workload: Workload, model: ScriptedModel) -> Figure:
    start, end = workload.events(ReviewFinished)[-1].time, workload.events(CIFinished)[-1].time
    idle = len([request for request in model.requests if request.time > start])
    by_lead = len(list(filter(lead(), model.requests)))
    return Figure(
        "Model calls while idle, and by the lead in a run without a goal",
        f"{idle} in {end - start:.0f} s of waiting for CI; {by_lead} by the lead",
        "none",
        idle == by_lead == 0,
    )
