"""What is particular to the Responses and Chat Completions APIs and to their servers."""

import json

import httpx2
import openai
import pytest

from gitteam.config import Config
from gitteam.demo.script import call, say
from gitteam.errors import GitteamError
from gitteam.model.base import Request
from gitteam.model.errors import ContextFull, ModelError, RateLimited, RetryableError, Stalled
from gitteam.model.messages import PromptPrefix, media_block, text_block
from gitteam.model.prices import Model, Usage
from gitteam.model.providers import connect
from gitteam.model.providers.openai import chat, responses
from gitteam.model.providers.openai.errors import as_model_error
from gitteam.model.vendors import VENDORS
from tests.support.script import anyone, http_error

HELLO = [{"role": "user", "content": [text_block("Hello.")]}]


def request_for(name, messages=HELLO, tools=(), **fields):
    prefix = PromptPrefix(model=name, system="Work.", tools=list(tools))
    model = Model.named(name, "anthropic")
    return Request(model=model, prefix=prefix, messages=messages, role="r", labels={}, **fields)


async def ask(request, times=1, **settings):
    provider = connect(Config(**settings), request.model.provider)
    try:
        return [await (await provider.send(request)).read() for _ in range(times)][-1]
    finally:
        await provider.close()


def chat_reply(*deltas, finish="stop", messages=HELLO):
    builder = chat.ReplyBuilder(request_for("openai-chat:m", messages))
    for delta in deltas:
        builder.add({"choices": [{"delta": delta}]})
    builder.add({"choices": [{"finish_reason": finish}]})
    return builder.build()


def piece(name=None, arguments=None, **fields):
    return {"tool_calls": [{**fields, "function": {"name": name, "arguments": arguments}}]}


ONE, TWO = '{"n": 1}', '{"n": 2}'
STYLES = {
    "no ids or numbers": [piece("T", ONE), piece("T", TWO)],
    "no ids, in pieces": [piece("T", '{"n"'), piece("", ": 1}"), piece("T"), piece("", TWO)],
    "one number": [piece("T", ONE, index=0, id="a"), piece("T", TWO, index=0, id="b")],
    "one id": [piece("T", ONE, index=0, id="a"), piece("T", TWO, index=1, id="a")],
    "objects": [piece("T", {"n": 1}, id="a"), piece("T", {"n": 2}, id="b")],
    "interleaved": [
        *(piece("T", index=0, id="a"), piece("T", index=1, id="b")),
        *(piece(None, TWO, index=1), piece(None, ONE, index=0)),
    ],
    "repeated names": [
        *(piece("T", '{"n"', index=0, id="a"), piece("T", ": 1}", index=0, id="a")),
        *(piece("T", "", index=0, id="a"), piece("T", TWO, index=1, id="b")),
    ],
}


@pytest.mark.parametrize("style", STYLES)
def test_each_servers_way_of_streaming_calls_gives_the_same_calls(style):
    earlier = [{"role": "assistant", "content": [{"type": "tool_use", "id": "b"}]}]
    reply = chat_reply(*STYLES[style], messages=earlier)
    assert reply.stop_reason == "tool_use"
    assert [(c["name"], c["input"]) for c in reply.content] == [("T", {"n": 1}), ("T", {"n": 2})]
    assert len({block["id"] for block in reply.content} - {"b", None, ""}) == 2


@pytest.mark.parametrize("finish", [None, "error", "function_call_filter: MALFORMED_FUNCTION_CALL"])
def test_a_reply_that_did_not_finish_is_broken(finish):
    with pytest.raises(ValueError):
        chat_reply(piece("T", ONE), finish=finish)


async def test_a_chat_servers_reasoning_goes_back_as_it_came():
    detail = {"type": "reasoning.text", "index": 0}
    reply = chat_reply(
        {"reasoning_content": "Hm", "reasoning_details": [{**detail, "text": "H"}]},
        {
            "reasoning_content": "m.",
            "reasoning_details": [{**detail, "text": "m", "signature": "s"}],
        },
        {"content": "\n"},
        piece("T", ONE, id="a"),
    )
    request = request_for("openai-chat:m", [{"role": "assistant", "content": reply.content}])
    sent = chat.request_body(request, chat.Options.of(request))["messages"][1]
    assert sent["reasoning_content"] == "Hmm."
    assert sent["reasoning_details"] == [{**detail, "text": "Hm", "signature": "s"}]


def test_reasoning_that_led_to_nothing_is_not_kept_and_a_refusal_is_explained():
    def reply_to(part):
        builder = responses.ReplyBuilder(request_for("openai:m"))
        reasoning = {"type": "reasoning", "id": "rs_1", "encrypted_content": "x"}
        output = [reasoning, {"type": "message", "content": [part]}]
        builder.add({"type": "response.completed", "response": {"output": output}})
        return builder.build()

    assert reply_to({"type": "output_text", "text": " "}).content == []
    refused = reply_to({"type": "refusal", "refusal": "I cannot."})
    assert (refused.stop_reason, refused.explanation) == ("refusal", "I cannot.")


@pytest.mark.parametrize("vendor", VENDORS)
async def test_unusual_tools_and_a_picture_in_a_result_are_accepted(serve_vendor, vendor):
    server, long_name = serve_vendor(vendor), "mcp__" + "x" * 100
    properties = {"list": {"type": ["array", "null"]}, "kind": {"const": "a"}}
    tools = [
        {"name": long_name, "input_schema": {"type": "object", "properties": properties}},
        {"type": "web_search_20250305", "name": "web_search"},
    ]
    server.on(anyone(), lambda request: call(*request.tools), say("Seen."))
    name = f"{vendor}:org/some-model:7b"
    content = (await ask(request_for(name, tools=tools))).content
    assert content[-1]["name"] == long_name

    picture = media_block("image/png", "aGVsbG8=")
    result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": [picture]}
    later = [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]
    await ask(request_for(name, HELLO + later, tools))
    assert server.requests[1].turns[-1].blocks[-1] == picture
    assert server.requests[1].body["model"] == "org/some-model:7b"


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("openai:gpt-5.4", {"effort": "xhigh"}),
        ("openai:gpt-4.1", None),
        ("openai:gpt-5-chat-latest", None),
        ("openai-chat:qwen3:8b", None),
        ("gemini:gemini-3.5-flash", "high"),
        ("gemini:gemini-2.0-flash", None),
    ],
)
def test_effort_goes_only_to_models_that_take_it(name, sent):
    request = request_for(name, effort="xhigh")
    api = responses if name.startswith("openai:") else chat
    body = api.request_body(request, api.Options.of(request))
    assert body.get("reasoning", body.get("reasoning_effort")) == sent


async def test_an_option_that_the_server_refuses_is_left_out_from_then_on(serve_vendor):
    server = serve_vendor("openai-chat")
    refusals = (
        http_error(400, "invalid", f"No {x}.") for x in ("reasoning_effort", "stream_options")
    )
    server.on(anyone(), *refusals, say("Fine."), repeat=True)
    await ask(request_for("openai-chat:gpt-5.4", effort="high"), times=2)
    optional = [{"reasoning_effort", "stream_options"} & set(r.sent) for r in server.requests]
    assert [len(names) for names in optional] == [2, 1, 0, 0]


async def test_only_a_model_that_reasons_may_be_silent_for_long(serve_vendor):
    serve_vendor("openai").on(anyone(), say("Late.").after(0.3), repeat=True)
    assert (await ask(request_for("openai:gpt-5.4"), model_timeout=0.2)).stop_reason == "end_turn"
    with pytest.raises(Stalled):
        await ask(request_for("openai:gpt-4.1"), model_timeout=0.05)


def gemini_limit(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "34s"}]
    return [{"error": {"code": 429, "message": "You exceeded your quota.", "details": details}}]


TOKENS_USED_UP = {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0.5s"}


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind", "wait"),
    [
        (429, {"code": "insufficient_quota"}, {}, ModelError, None),
        (429, gemini_limit("RequestsPerDayPerProject"), {}, ModelError, None),
        (429, gemini_limit("RequestsPerMinutePerProject"), {}, RateLimited, 34),
        (429, {"message": "Please try again in 20ms."}, {}, RateLimited, 0.02),
        (429, {}, TOKENS_USED_UP, RateLimited, 360.5),
        (429, {"message": "Request too large for gpt-5 on tokens per min"}, {}, ContextFull, None),
        (400, {"code": "invalid_encrypted_content"}, {}, ContextFull, None),
        (400, {"message": "the request exceeds the available context size"}, {}, ContextFull, None),
        (502, "<html>Bad gateway</html>", {}, RetryableError, 0),
    ],
)
def test_errors(status, body, headers, kind, wait):
    response = httpx2.Response(status, headers=headers, request=httpx2.Request("POST", "http://a"))
    raised = openai.APIStatusError("", response=response, body=body)
    error = as_model_error(VENDORS["openai"], raised)
    assert (type(error), getattr(error, "retry_after", None)) == (kind, wait)


async def test_nothing_of_another_vendor_reaches_gemini(serve_vendor, monkeypatch):
    other, server = serve_vendor("openai"), serve_vendor("gemini")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "theirs")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer theirs\napi-key: theirs")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "theirs")
    server.on(anyone(), say("Hello."))
    await ask(request_for("gemini:gemini-3.5-flash"), base_url=other.url)
    assert "theirs" not in json.dumps(server.requests[0].headers)

    monkeypatch.delenv("GEMINI_BASE_URL")
    assert connect(Config(), "gemini").sdk.base_url.host == "generativelanguage.googleapis.com"
    monkeypatch.delenv("GEMINI_API_KEY")
    with pytest.raises(GitteamError, match="GEMINI_API_KEY is not set"):
        connect(Config(), "gemini")


async def test_only_a_chat_server_of_your_own_needs_no_key(serve_vendor, monkeypatch):
    server = serve_vendor("openai-chat")
    server.key = None
    server.on(anyone(), say("Hello."))
    monkeypatch.delenv("OPENAI_API_KEY")
    assert (await ask(request_for("openai-chat:qwen3:8b"))).content == [text_block("Hello.")]
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:11434")
    with pytest.raises(GitteamError, match="does not start with http"):
        connect(Config(), "openai-chat")
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(GitteamError, match="OPENAI_API_KEY is not set"):
        connect(Config(), "openai-chat")


def test_an_open_model_has_a_price_only_at_a_service_that_sells_it(monkeypatch):
    def cost(name):
        return Model.named(name, "anthropic").cost_usd(Usage(output_tokens=1000))

    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    assert cost("openai-chat:deepseek-chat") is None and cost("openai:gpt-oss-20b") is None
    assert cost("openai-chat:gpt-5.4") == cost("openai:gpt-5.4") > 0
    assert cost("gemini:models/gemini-3.5-flash") == cost("gemini:gemini-3.5-flash") > 0
    monkeypatch.setenv("OPENAI_BASE_URL", "https://openrouter.ai/api/v1")
    assert cost("openai-chat:deepseek/deepseek-chat") > 0
    assert all(cost(f"{name}:{vendor.example_model}") for name, vendor in VENDORS.items())
