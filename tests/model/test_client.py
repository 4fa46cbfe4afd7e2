import asyncio
import json
import threading

import pytest

from gitteam.demo.script import call, say
from gitteam.errors import GitteamError
from gitteam.events import ModelCalled, Notice
from gitteam.model import pacing
from gitteam.model.budget import Budget
from gitteam.model.prices import Model, Usage
from tests.support.agent_bench import FINISH, role, until
from tests.support.script import CustomReply, anyone, cut_stream, http_error, stream_error, using

SPEND_CAP = CustomReply(
    status=429,
    error={
        "type": "rate_limit_error",
        "message": "Monthly cap.",
        "details": {"error_code": "enforced_spend_limit_reached"},
    },
)


def rate_limit(seconds):
    return http_error(429, "rate_limit_error", headers={"retry-after": str(seconds)})


@pytest.mark.parametrize(
    "failure",
    [
        http_error(500),
        http_error(529, "overloaded_error"),
        rate_limit(0),
        rate_limit("Wed, 21 Oct 2026 07:28:00 GMT"),
        stream_error(),
        stream_error("rate_limit_error"),
        cut_stream(call("Finish", text="half of this")),
    ],
)
async def test_a_temporary_failure_is_retried(bench, model, quick_retries, failure):
    model.on(anyone(), failure, failure, call("Finish", text="whole"))
    assert (await bench.run(tools=[FINISH])).arguments == {"text": "whole"}
    assert model.requests[0].body == model.requests[2].body
    assert len(bench.events(Notice)) == 2


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (http_error(401, "authentication_error"), "ANTHROPIC_API_KEY"),
        (http_error(400, "invalid_request_error", "Bad field."), "Bad field."),
        (stream_error("invalid_request_error"), "invalid_request_error"),
        (SPEND_CAP, "spend limit"),
        (rate_limit(3600), "3600 s"),
    ],
)
async def test_a_permanent_failure_is_not_retried(bench, model, failure, advice):
    model.on(anyone(), failure)
    outcome = await bench.run()
    assert outcome.ending == "error" and advice in outcome.text


async def test_an_outage_ends_in_an_error_and_the_turn_goes_on_later(bench, model, quick_retries):
    back = threading.Event()
    model.on(anyone(), lambda _: say("Done.") if back.is_set() else http_error(503), repeat=True)
    assert (await bench.run()).ending == "error"
    assert 3 < len(model.requests) < 10
    back.set()
    assert (await bench.run()).text == "Done."


async def test_a_server_that_is_down_or_silent_gives_an_error(bench, model, quick_retries):
    bench.restart(base_url="http://127.0.0.1:9")
    assert "127.0.0.1 cannot be reached" in (await bench.run()).text
    bench.restart(model_timeout=0.2)
    model.on(anyone(), say("Late.").once(threading.Event()), repeat=True)
    assert "model_timeout" in (await bench.run()).text


async def test_an_assignment_can_forbid_retries(bench, model):
    model.on(anyone(), http_error(500))
    assert (await bench.run(retries=0)).ending == "error"


async def test_a_reply_that_broke_off_is_still_charged(bench, model, quick_retries):
    model.on(anyone(), cut_stream(using(say("Half"), input_tokens=1_000_000)), say("Done."))
    await bench.run()
    assert bench.budget.spent_usd > 1


async def test_the_budget_stops_calls_survives_a_crash_and_can_be_raised(bench, model):
    model.on(anyone(), using(call("Glob", pattern="*"), output_tokens=1_000_000), say("Done."))
    bench.restart(budget_usd=1)
    assert (await bench.run()).ending == "budget"
    bench.restart(budget_usd=1)
    assert "budget_usd" in (await bench.run()).text
    assert len(model.requests) == 1
    assert Budget(bench.paths.ledger, "another-run", bench.config).spent_usd == 0
    bench.budget.set_limit(100)
    assert (await bench.run()).text == "Done."


async def test_a_model_with_no_price_is_capped_in_tokens(bench, model):
    nulls = {"cache_read_input_tokens": None, "cache_creation_input_tokens": None}
    model.on(anyone(), using(call("Glob", pattern="*"), output_tokens=5000, **nulls))
    bench.restart(model="my-local-model", max_tokens=5000)
    outcome = await bench.run()
    assert outcome.ending == "budget" and "max_tokens" in outcome.text
    assert bench.events(ModelCalled)[0].cost_usd is None


def test_cached_tokens_are_priced_as_such():
    cost = Model.named("sonnet", "anthropic").cost_usd
    fresh, read, written = (
        cost(Usage(**{kind: 10_000}))
        for kind in ("input_tokens", "cache_read_tokens", "cache_write_tokens")
    )
    assert 0 < read < fresh < written
    assert cost(Usage(input_tokens=10_000, cache_read_tokens=10_000)) == pytest.approx(fresh + read)


@pytest.mark.parametrize("provider", ["anthropic", "bedrock", "vertex", "foundry"])
@pytest.mark.parametrize("alias", ["sonnet", "Opus", "haiku", "fable"])
def test_every_alias_has_a_price_with_every_provider(alias, provider):
    assert Model.named(alias, provider).cost_usd(Usage(output_tokens=1000)) > 0


async def test_the_model_is_the_roles_then_the_assignments_then_the_configs(
    bench, model, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_DEFAULT_HAIKU_MODEL", "tiny")
    model.on(anyone(), say("Done."), repeat=True)
    await bench.run(conversation="a", role=role(model="haiku", effort="low"), default_model="opus")
    await bench.run(conversation="b", default_model="opus")
    await bench.run(conversation="c")
    bodies = [request.body for request in model.requests]
    assert [body["model"] for body in bodies] == ["tiny", "claude-opus-5-5", "claude-sonnet-5-6"]
    assert [body.get("output_config") for body in bodies] == [{"effort": "low"}, None, None]


async def test_a_missing_key_names_the_fix_but_a_local_server_needs_none(bench, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(GitteamError, match="export ANTHROPIC_API_KEY"):
        bench.agents.check_credentials([role()])
    assert "ANTHROPIC_API_KEY" in (await bench.run()).text
    bench.restart(base_url=model.url)
    model.on(anyone(), say("Done."))
    assert (await bench.run()).text == "Done."


async def test_foundry_is_reached_with_its_own_key(bench, model, monkeypatch):
    bench.restart(provider="foundry", base_url=model.url)
    with pytest.raises(GitteamError, match="ANTHROPIC_FOUNDRY_API_KEY"):
        bench.agents.check_credentials([role()])
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", "dummy-foundry-key")
    model.on(anyone(), say("Done."))
    assert (await bench.run()).text == "Done."
    headers = json.dumps(model.requests[0].headers)
    assert "dummy-foundry-key" in headers and "dummy-key-for-tests" not in headers


async def test_one_rate_limit_answer_holds_the_whole_team(bench, model):
    model.on(anyone(), rate_limit(1), say("Done."), repeat=True)
    first = asyncio.create_task(bench.run(conversation="first"))
    await until(lambda: bench.events(Notice))
    await asyncio.gather(first, *(bench.run(conversation=name) for name in "ab"))
    limited, *later = (request.time for request in model.requests)
    assert len(later) == 3 and min(later) - limited >= 1
    assert max(later) - limited >= 1 + 2 * pacing.SLOW_SPACING_SECONDS


async def test_the_first_request_warms_the_cache_for_the_others(bench, model, monkeypatch):
    monkeypatch.setattr(pacing, "WARM_UP_SECONDS", 60)
    model.on(anyone(), say("First.").after(0.3), say("Done."), repeat=True)
    await asyncio.gather(*(bench.run(conversation=name) for name in "abc"))
    first, *others = (request.time for request in model.requests)
    assert min(others) - first >= 0.3


async def test_a_slow_first_reply_does_not_hold_the_others(bench, model):
    model.on(anyone(), say("Done.").once(lambda: len(model.requests) == 3), repeat=True)
    outcomes = await asyncio.gather(*(bench.run(conversation=name) for name in "abc"))
    assert [outcome.text for outcome in outcomes] == ["Done."] * 3


async def test_each_request_reads_the_whole_of_the_last_from_the_cache(bench, model):
    many = sum((call("Glob", pattern=f"*{n}") for n in range(30)), say("Thirty calls."))
    steps = [call("Glob", pattern=f"{n}*") for n in range(18)]
    model.on(anyone(), many, *steps, say("Done."))
    await bench.run(briefing="A rule. " * 600)
    calls = bench.events(ModelCalled)
    sizes = [c.input_tokens + c.cache_read_tokens + c.cache_write_tokens for c in calls]
    assert [c.cache_read_tokens for c in calls[1:]] == sizes[:-1]
    assert sum(c.cache_read_tokens for c in calls) / sum(sizes) > 0.9
