"""Replies that are invalid, refused, broken or uncounted, and what each is charged."""

import pytest

from gitteam.demo.script import call, say
from gitteam.events import ModelCalled
from gitteam.model.prices import Model, Usage
from tests.support.agent_bench import FINISH, results_in
from tests.support.script import CustomReply, anyone, cut_stream, raw_call, using

GLOB = call("Glob", pattern="*")
COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@pytest.mark.parametrize("arguments", ['{"text": "a "quote"}', '["text"]', '{"text": NaN}'])
async def test_a_call_with_invalid_json_gets_an_error_and_the_others_run(bench, model, arguments):
    model.on(anyone(), raw_call("Finish", arguments) + GLOB, call("Finish", text="whole"))
    assert (await bench.run(tools=[FINISH])).arguments == {"text": "whole"}
    assert all(tool["eager_input_streaming"] for tool in model.requests[0].body["tools"])
    invalid, valid = results_in(model.requests[1])
    assert invalid["is_error"] and "valid JSON" in invalid["content"]
    assert not valid.get("is_error")


async def test_a_broken_stream_is_charged_for_what_arrived(bench, model, quick_retries):
    model.on(anyone(), cut_stream(say("word " * 24_000)), say("Done."))
    await bench.run()
    assert bench.events(ModelCalled)[0].output_tokens == pytest.approx(15_000, rel=0.01)


@pytest.mark.parametrize("count", [0, None])
async def test_a_server_that_reports_no_usage_meets_the_token_cap(bench, model, count):
    reply = using(say("word " * 400) + GLOB, **dict.fromkeys(COUNTS, count))
    model.on(anyone(), reply, repeat=True)
    bench.restart(model="my-local-model", max_tokens=3000)
    outcome = await bench.run()
    assert outcome.ending == "budget" and "max_tokens" in outcome.text
    first = bench.events(ModelCalled)[0]
    assert first.output_tokens == pytest.approx(500, rel=0.1)
    assert first.input_tokens == pytest.approx(model.requests[0].prefixes[-1].tokens, rel=0.3)


async def test_a_refusal_falls_back_and_is_billed_as_the_model_that_answered(bench, model):
    tokens = {**dict.fromkeys(COUNTS, 0), "input_tokens": 1000, "output_tokens": 100}
    model.on(anyone(), CustomReply.of(say("Done."), fallback="claude-opus-4-8", usage=tokens))
    outcome = await bench.run()
    price = Model("claude-opus-4-8", "anthropic").cost_usd
    assert outcome.text == "Done."
    assert outcome.cost_usd == price(Usage(input_tokens=1000, output_tokens=100))
    assert [event.model for event in bench.events(ModelCalled)] == ["claude-opus-4-8"]


async def test_after_a_fallback_part_way_only_the_refusing_models_text_goes_back(
    bench, model, monkeypatch
):
    declined = (
        {"type": "text", "text": "I will"},
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}},
        {"type": "tool_use", "id": "toolu_1", "name": "Finish", "input": {}},
    )
    reply = CustomReply.of(GLOB, fallback="claude-opus-4-8", declined=declined, declined_tokens=50)
    model.on(anyone(), reply, say("Done."), say("Again."))
    assert (await bench.run(tools=[FINISH])).text == "Done."
    kinds = [block["type"] for block in model.requests[1].turns[1].blocks]
    assert kinds == ["text", "fallback", "thinking", "tool_use"]
    first, second, _ = bench.events(ModelCalled)
    assert (first.model, first.output_tokens) == ("claude-sonnet-5-6", 50)
    assert second.model == "claude-opus-4-8"

    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", "dummy")
    bench.restart(provider="foundry", base_url=model.url)
    assert (await bench.run("Do the job.", "More.", tools=[FINISH])).text == "Again."


async def test_a_refusal_before_any_output_is_free(bench, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", "dummy")
    bench.restart(provider="foundry", base_url=model.url)
    model.on(anyone(), CustomReply.of(say("Done."), fallback="claude-opus-4-8"))
    assert (await bench.run()).ending == "refusal"
    assert [event.cost_usd for event in bench.events(ModelCalled)] == [0]


async def test_a_name_with_no_price_is_billed_as_the_claude_behind_it(bench, model):
    model.on(anyone(), CustomReply.of(say("Done."), model="claude-haiku-4-5"))
    bench.restart(model="team-default")
    assert (await bench.run()).cost_usd > 0
