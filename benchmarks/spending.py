"""Prices a 40-step task with two ten-minute waits, on a simulated clock."""

import asyncio
from pathlib import Path
from unittest.mock import patch

from benchmarks.figure import Figure
from benchmarks.workload import Workload
from gitteam.agent.recap import SUMMARY_REQUEST
from gitteam.demo.script import call, say
from gitteam.model.ledger import read_entries, total_of
from tests.support.agent_bench import FINISH, Bench
from tests.support.model_request import RecordedRequest
from tests.support.scripted_model import ScriptedModel

ROUNDS = (20, 10, 10)
"""The steps of each round of a task. A wait lies between two rounds."""
LONG_WAIT_SECONDS = 600
SHORT_WAIT_SECONDS = 60
SMALL_STEP_TOKENS = 1_500
LARGE_STEP_TOKENS = 8_000
_TOKENS_PER_LINE = 25
_NOTES = "A fact to remember. " * 400


def measure(scratch: Path) -> list[Figure]:
    def before_and_after(tokens: int, wait: int, tasks: int = 1) -> list[tuple[float, float]]:
        name = f"{tokens}-{wait}"
        with (
            patch("gitteam.model.client.ModelClient.long_cache_pays", return_value=False),
            patch("gitteam.agent.loop.LONG_CONTEXT_TOKENS", 800_000),
        ):
            before = asyncio.run(_costs(scratch / f"before-{name}", tokens, wait, tasks))
        after = asyncio.run(_costs(scratch / f"after-{name}", tokens, wait, tasks))
        return list(zip(before, after, strict=True))

    first, later = before_and_after(SMALL_STEP_TOKENS, LONG_WAIT_SECONDS, tasks=2)
    [short] = before_and_after(SMALL_STEP_TOKENS, SHORT_WAIT_SECONDS)
    [large] = before_and_after(LARGE_STEP_TOKENS, LONG_WAIT_SECONDS)
    return [
        _figure("A 40-step task with two ten-minute waits, as a team's first task", *first),
        _figure("The same, as its second task", *later),
        _figure(f"The first task, reading {LARGE_STEP_TOKENS:,} tokens a step", *large),
        _figure("The first task, with one-minute waits", *short),
    ]


def _figure(what: str, before: float, after: float) -> Figure:
    measured = f"${after:.2f}, against ${before:.2f} ({after / before - 1:+.0%})"
    target = "no dearer than a five-minute cache and compaction at 800,000 tokens"
    return Figure(what, measured, target, round(after, 2) <= round(before, 2))


async def _costs(folder: Path, step_tokens: int, wait: int, tasks: int) -> list[float]:
    """Run the tasks one after another with the default model, and return what each cost."""
    lines = range(step_tokens // _TOKENS_PER_LINE)
    files = {f"{n}.txt": "".join(f"{n} {line:090}\n" for line in lines) for n in range(sum(ROUNDS))}
    project = Workload(folder, files, [])
    with ScriptedModel() as model:
        bench = Bench(project, model)
        bench.restart(base_url=model.url)
        try:
            for number in range(tasks):
                await _run_task(bench, f"task-{number}", wait)
        finally:
            await bench.close()
    calls = read_entries(project.paths.ledger)
    by_task = ([each for each in calls if each["task_id"] == f"task-{n}"] for n in range(tasks))
    return [total_of(entries)[0] for entries in by_task]


async def _run_task(bench: Bench, task_id: str, wait: int) -> None:
    reads = (call("Read", file_path=f"{n}.txt") for n in range(sum(ROUNDS)))
    bench.model.on(_asks_for_notes, say(_NOTES), repeat=True)
    prompts = []
    for steps in ROUNDS:
        if prompts:
            bench.let_time_pass(wait)
        prompts.append(f"This is round {len(prompts) + 1} of {task_id}.")
        script = [*(next(reads) for _ in range(steps - 1)), call("Finish")]
        bench.model.on(lambda request: not _asks_for_notes(request), *script)
        outcome = await bench.run(*prompts, conversation=task_id, task_id=task_id, tools=[FINISH])
        if outcome.ending != "tool":
            raise RuntimeError(f"The task did not finish: {outcome.text}")


def _asks_for_notes(request: RecordedRequest) -> bool:
    return SUMMARY_REQUEST in request.last_message
