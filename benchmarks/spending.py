"""Prices a 40-step task with two ten-minute waits, on a simulated clock."""

import asyncio
from collections.abc import Sequence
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
"""The steps of each round of a task. A wait for the gate follows each, also the last."""
LONG_WAIT_SECONDS = 600
SHORT_WAIT_SECONDS = 60
SMALL_STEP_TOKENS = 1_500
LARGE_STEP_TOKENS = 8_000
_TOKENS_PER_LINE = 25
_NOTES = "A fact to remember. " * 400


def measure(scratch: Path) -> list[Figure]:
    def figure(what: str, tokens: int, wait: int, rounds: Sequence[int] = ROUNDS) -> Figure:
        name = f"{tokens}-{wait}-{len(rounds)}"
        with (
            patch("gitteam.model.cache_keeper.CacheKeeper.keep"),
            patch("gitteam.agent.loop.LONG_CONTEXT_TOKENS", 800_000),
        ):
            before = asyncio.run(_cost(scratch / f"before-{name}", tokens, wait, rounds))
        after = asyncio.run(_cost(scratch / f"after-{name}", tokens, wait, rounds))
        measured = f"${after:.2f}, against ${before:.2f} ({after / before - 1:+.0%})"
        if len(rounds) == 1:
            return Figure(what, measured, "at most 5% dearer", after <= 1.05 * before)
        return Figure(what, measured, "no dearer", round(after, 2) <= round(before, 2))

    small, large = SMALL_STEP_TOKENS, LARGE_STEP_TOKENS
    return [
        figure("A 40-step task with two ten-minute waits", small, LONG_WAIT_SECONDS),
        figure(f"The same, reading {large:,} tokens a step", large, LONG_WAIT_SECONDS),
        figure("A 40-step task with one-minute waits", small, SHORT_WAIT_SECONDS),
        figure("A 40-step task that never comes back", small, LONG_WAIT_SECONDS, [sum(ROUNDS)]),
    ]


async def _cost(folder: Path, step_tokens: int, wait: int, rounds: Sequence[int]) -> float:
    """Run a team's first task with the default model, and return what it cost."""
    lines = range(step_tokens // _TOKENS_PER_LINE)
    files = {f"{n}.txt": "".join(f"{n} {line:090}\n" for line in lines) for n in range(sum(rounds))}
    project = Workload(folder, files, [])
    with ScriptedModel() as model:
        bench = Bench(project, model)
        bench.restart(base_url=model.url)
        try:
            await _run_task(bench, wait, rounds)
        finally:
            await bench.close()
    return total_of(read_entries(project.paths.ledger))[0]


async def _run_task(bench: Bench, wait: int, rounds: Sequence[int]) -> None:
    reads = (call("Read", file_path=f"{n}.txt") for n in range(sum(rounds)))
    bench.model.on(_asks_for_notes, say(_NOTES), repeat=True)
    prompts: list[str] = []
    for steps in rounds:
        prompts.append(f"This is round {len(prompts) + 1}.")
        script = [*(next(reads) for _ in range(steps - 1)), call("Finish")]
        bench.model.on(lambda request: not _asks_for_notes(request), *script)
        outcome = await bench.run(*prompts, tools=[FINISH], may_go_on=_is_in_the_gate)
        if outcome.ending != "tool":
            raise RuntimeError(f"The task did not finish: {outcome.text}")
        await bench.let_time_pass(wait)


async def _is_in_the_gate() -> bool:
    return True


def _asks_for_notes(request: RecordedRequest) -> bool:
    return SUMMARY_REQUEST in request.last_message
