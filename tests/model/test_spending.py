"""How long prompts are cached, and when a long context is replaced."""

import json

import pytest

from gitteam.demo.script import call, say
from gitteam.events import ModelCalled
from gitteam.model.cache_history import CacheHistory
from tests.support.agent_bench import role
from tests.support.script import anyone, http_error, using

LONG_PROMPT = "A rule. " * 2000


def is_cached_for_an_hour(request):
    return '"ttl": "1h"' in json.dumps(request.body)


async def rounds(bench, *waits):
    prompts = [LONG_PROMPT]
    await bench.run(*prompts)
    for wait in waits:
        bench.let_time_pass(wait)
        prompts.append("Go on.")
        outcome = await bench.run(*prompts)
    return outcome


async def test_after_one_long_wait_the_cache_outlasts_the_next(bench, model):
    model.on(anyone(), say("Done."), repeat=True)
    await rounds(bench, 600, 600)
    await bench.run(conversation="other", role=role("another-role"))
    assert list(map(is_cached_for_an_hour, model.requests)) == [False, True, True, False]
    _, missed, kept, _ = bench.events(ModelCalled)
    assert missed.cache_read_tokens == 0 and kept.cache_read_tokens == missed.cache_write_tokens
    dollars = (4 * missed.cache_write_tokens + 10 * missed.output_tokens) / 1_000_000
    assert missed.cost_usd == pytest.approx(dollars)


async def test_waits_that_no_cache_or_any_cache_outlasts_cost_nothing_extra(bench, model):
    model.on(anyone(), say("Done."), repeat=True)
    await rounds(bench, 200, 4000)
    assert not any(map(is_cached_for_an_hour, model.requests))


async def test_a_server_with_no_long_cache_gets_the_short_one(bench, model):
    refusal = http_error(400, "invalid_request_error", "system.0.cache_control.ttl: Extra inputs")
    model.on(anyone(), say("First."), refusal, say("Done."))
    assert (await rounds(bench, 600)).text == "Done."
    assert list(map(is_cached_for_an_hour, model.requests)) == [False, True, False]


@pytest.mark.parametrize(("coming_back", "pays"), [(2, False), (9, True)])
def test_the_long_cache_is_used_only_if_enough_changes_come_back(coming_back, pays):
    history = CacheHistory()
    for number in range(10):
        entry = {"role": "coder", "member": "coder-1", "task_id": f"t{number}"}
        history.add(entry | {"time": 10_000, "tokens": 50_000})
        if number < coming_back:
            history.add(entry | {"time": 10_600, "tokens": 55_000})
    assert history.long_cache_pays("coder", "coder-2", "new", 20_000) == pays


@pytest.mark.parametrize(("opening", "is_replaced"), [(5_000, True), (165_000, False)])
async def test_a_long_context_is_replaced_unless_it_began_so(bench, model, opening, is_replaced):
    first, second = (call("Glob", pattern=pattern) for pattern in "ab")
    steps = using(first, input_tokens=opening), using(second, input_tokens=170_000)
    uncached = [using(step, **step.usage, cache_creation_input_tokens=0) for step in steps]
    model.on(anyone(), *uncached, say("Notes."), repeat=True)
    await bench.run("word " * 40_000)
    assert ("Write the notes" in model.requests[2].last_message) == is_replaced
