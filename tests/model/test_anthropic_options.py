"""Each model and each server gets only the options that it accepts."""

import json

import pytest

from gitteam.demo.script import call, say
from gitteam.model.prices import Model, Usage
from tests.support.agent_bench import role
from tests.support.script import CustomReply, anyone, http_error


@pytest.mark.parametrize(
    ("name", "wanted", "effort", "max_tokens"),
    [
        ("claude-3-haiku-20240307", "high", None, 4_096),
        ("claude-3-5-haiku-latest", "high", None, 8_192),
        ("claude-opus-4-20250514", "high", None, 32_000),
        ("claude-sonnet-4-5@20250929", "high", None, 64_000),
        ("claude-opus-4-5", "max", "high", 64_000),
        ("claude-sonnet-4-6[1m]", "xhigh", "high", 64_000),
        ("opus", "xhigh", "xhigh", 64_000),
    ],
)
async def test_effort_and_output_fit_the_model(bench, model, name, wanted, effort, max_tokens):
    model.on(anyone(), say("Done."))
    assert (await bench.run(role=role(model=name, effort=wanted))).cost_usd > 0
    [request] = model.requests
    assert request.body.get("output_config", {}).get("effort") == effort
    assert request.body["max_tokens"] == max_tokens
    assert ("fallbacks" in request.body) == (name == "opus")


@pytest.mark.parametrize(
    ("name", "alias"),
    [("sonnet[1m]", "sonnet"), ("Opus[1M]", "opus"), ("best", "opus"), ("default", "sonnet")],
)
def test_claude_codes_names_resolve(name, alias):
    for provider in ("anthropic", "bedrock"):
        assert Model.named(name, provider) == Model.named(alias, provider)


def test_an_alias_may_be_redefined_with_the_long_context_suffix(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_DEFAULT_OPUS_MODEL", "claude-opus-4-7[1m]")
    assert Model.named("best", "anthropic").cost_usd(Usage(output_tokens=1_000_000)) == 25


async def test_opusplan_plans_with_opus_and_works_with_sonnet(bench, model):
    model.on(anyone(), say("Done."), repeat=True)
    bench.restart(model="opusplan")
    await bench.run(conversation="a", role=role(mode="lead"))
    await bench.run(conversation="b", role=role(model="opusplan[1m]", permission_mode="plan"))
    await bench.run(conversation="c")
    families = [request.body["model"].split("-")[1] for request in model.requests]
    assert families == ["opus", "opus", "sonnet"]


def sent(request):
    return json.dumps([request.body, request.headers.get("anthropic-beta")])


def refusing(word, error):
    """A server that answers `error` to any request that holds `word`."""

    def answer(request):
        if word in sent(request):
            return error
        return say("Done.") if request.turn else call("Glob", pattern="*")

    return answer


def bad_request(message):
    return http_error(400, "invalid_request_error", message)


@pytest.mark.parametrize(
    ("word", "error"),
    [
        ("eager_input", bad_request("tools.0.custom.eager_input_streaming: Extra inputs")),
        ("fallbacks", bad_request('json: unknown field "fallbacks"')),
        ("server-side-fallback", bad_request("invalid beta flag")),
        ("effort", bad_request("This model does not support the effort parameter.")),
        ("64000", bad_request("max_tokens: 64000 > 16384, the most for my-model-20260101")),
        ("web_fetch", bad_request("tools.4: Input tag 'web_fetch_20250910' matches no tag")),
        ("eager_input", bad_request("Improperly formed request.")),
        ("fallbacks", CustomReply(status=422, error={"message": "No.", "loc": ["fallbacks"]})),
    ],
)
async def test_an_option_that_the_server_refuses_is_left_out_from_then_on(
    bench, model, word, error
):
    model.on(anyone(), refusing(word, error), repeat=True)
    bench.restart(network=True)
    worker = role(effort="high", tools=("Glob", "WebFetch"))
    assert (await bench.run(role=worker, retries=0)).text == "Done."
    assert [word in sent(request) for request in model.requests] == [True, False, False]


async def test_an_error_that_only_mentions_an_option_does_not_turn_it_off(bench, model):
    error = bad_request("No effort will find that model.")
    model.on(anyone(), error, error, say("Done."))
    assert "find that model" in (await bench.run(role=role(effort="low"))).text
    await bench.run(role=role(effort="low"))
    assert "effort" in sent(model.requests[-1])


@pytest.mark.parametrize(("name", "switch"), [("qwen3-coder", ""), ("sonnet", "1")])
async def test_another_model_or_claude_codes_switch_gets_a_plain_request(
    bench, model, monkeypatch, name, switch
):
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", switch)
    model.on(anyone(), say("Done."))
    await bench.run(role=role(model=name))
    assert "fallback" not in sent(model.requests[0]) and "eager" not in sent(model.requests[0])


async def test_the_users_own_beta_header_is_kept(bench, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Anthropic-Beta: mine-2026-01-01")
    model.on(anyone(), say("Done."))
    await bench.run()
    assert model.requests[0].headers["anthropic-beta"].startswith("mine-2026-01-01,server-side")
