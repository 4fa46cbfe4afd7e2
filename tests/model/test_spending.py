"""How long prompts are cached, and when a long context is replaced."""

import asyncio

import pytest

from gitteam.demo.script import call, say, ship
from gitteam.demo.server import Response
from gitteam.events import ModelCalled
from tests.support.agent_bench import role
from tests.support.prompt_cache import PromptCache
from tests.support.script import anyone, using
from tests.support.team import (
    add_task,
    coder_of,
    landed_files,
    make_team,
    reviewer_of,
    submit,
    write,
)

LONG_PROMPT = "A rule. " * 2000


async def yes():
    return True


async def no():
    return False


async def first_round(bench, **fields):
    bench.model.on(anyone(), say("Done."), repeat=True)
    await bench.run(LONG_PROMPT, **{"may_go_on": yes, "task_id": "t1", **fields})


async def test_the_cache_outlasts_a_long_wait_and_each_renewal_is_billed(bench, model):
    await first_round(bench, role=role(effort="high"))
    await bench.let_time_pass(600)
    await bench.run(LONG_PROMPT, "Go on.")

    first, *renewals, second = bench.events(ModelCalled)
    assert second.cache_read_tokens == first.cache_write_tokens > 4000
    assert [each.task_id for each in renewals] == ["t1", "t1"]
    assert renewals[0].cost_usd == pytest.approx(0.1 * first.cache_write_tokens / 1_000_000)
    renewal = model.renewals[0].body | {"max_tokens": 64_000, "stream": True}
    assert renewal == model.requests[0].body


@pytest.mark.parametrize("name", ["sonnet", "haiku"])
async def test_an_endless_wait_costs_at_most_a_third_of_a_miss(bench, name):
    await first_round(bench, role=role(model=name))
    await bench.let_time_pass(7200)
    miss, *renewals = (each.cost_usd for each in bench.events(ModelCalled))
    assert miss / 5 < sum(renewals) < miss / 3


@pytest.mark.parametrize(
    "fields", [{"may_go_on": None}, {"may_go_on": no}, {"role": role(model="my-own")}]
)
async def test_nothing_is_renewed_for_a_finished_conversation_or_another_model(bench, fields):
    await first_round(bench, **fields)
    await bench.let_time_pass(600)
    assert not bench.model.renewals


@pytest.mark.parametrize("cause", ["budget", "sleep"])
async def test_nothing_is_renewed_past_the_budget_or_once_the_cache_is_gone(bench, cause):
    await first_round(bench)
    if cause == "budget":
        bench.budget.set_limit(0.001)
    else:
        clock = bench.model.cache.clock
        bench.model.cache.clock = lambda: clock() + 1000
    await bench.let_time_pass(600)
    assert not bench.model.renewals


async def test_a_renewal_that_missed_is_the_last(bench, model):
    await first_round(bench)
    model.cache = PromptCache()
    await bench.let_time_pass(900)
    assert len(model.renewals) == 1


async def test_a_renewal_that_is_refused_is_the_last(bench, model, monkeypatch):
    refused = []

    def refuse(request):
        refused.append(request)
        return Response.error(429, {"type": "rate_limit_error", "message": "Slow down."})

    monkeypatch.setattr(model, "_renew_cache", refuse)
    await first_round(bench)
    await bench.let_time_pass(900)
    assert len(refused) == 1
    assert (await bench.run(LONG_PROMPT, "Go on.")).text == "Done."


async def test_a_paused_run_renews_nothing(bench, model):
    running = asyncio.Event()
    running.set()
    bench.restart(options={"before_request": running.wait})
    await first_round(bench)
    running.clear()
    waiting = asyncio.create_task(bench.let_time_pass(280))
    await asyncio.wait([waiting], timeout=0.1)
    assert not model.renewals
    running.set()
    await waiting
    assert len(model.renewals) == 1


@pytest.mark.slow
async def test_a_run_renews_only_for_a_change_in_the_gate(project, model, monkeypatch):
    monkeypatch.setattr("gitteam.model.cache_keeper.CHECK_SECONDS", 0.05)
    monkeypatch.setattr("gitteam.model.cache_keeper._RENEW_AFTER_SECONDS", 0.3)
    monkeypatch.setattr("gitteam.model.cache_keeper._SHARE_OF_A_MISS", 1000)
    team = make_team(project)
    add_task(team, "asks")
    add_task(team, "waits")
    model.on(coder_of("asks"), call("AskHuman", question="Which?"))
    model.on(coder_of("waits"), write("a.txt") + submit())

    def only_the_waiting_one_is_renewed():
        latest = model.renewals[-3:]
        return len(latest) == 3 and not any(map(coder_of("asks"), latest))

    model.on(reviewer_of("waits"), ship().once(only_the_waiting_one_is_renewed))
    await team.run()
    assert landed_files(project) == {"a.txt"} and any(map(coder_of("waits"), model.renewals))


@pytest.mark.parametrize(("opening", "is_replaced"), [(5_000, True), (165_000, False)])
async def test_a_long_context_is_replaced_unless_it_began_so(bench, model, opening, is_replaced):
    first, second = (call("Glob", pattern=pattern) for pattern in "ab")
    steps = using(first, input_tokens=opening), using(second, input_tokens=170_000)
    uncached = [using(step, **step.usage, cache_creation_input_tokens=0) for step in steps]
    model.on(anyone(), *uncached, say("Notes."), repeat=True)
    await bench.run("word " * 40_000)
    assert ("Write the notes" in model.requests[2].last_message) == is_replaced
