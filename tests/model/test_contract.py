"""What every provider must do, tested through its real SDK against a strict server."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from gitteam.agent.base import Note, Tool, ToolResult
from gitteam.demo.script import ScriptedReply, call, say
from gitteam.demo.server import Response
from gitteam.events import ModelCalled
from gitteam.model.messages import media_block, media_in
from tests.support.agent_bench import Words, results_in, role, until
from tests.support.script import anyone, cut_stream, http_error, stopping, stream_error, using

MODELS = {
    "anthropic": "claude-sonnet-5-6",
    "openai": "openai:gpt-5.4",
    "openai-chat": "openai-chat:gpt-5.4",
    "gemini": "gemini:gemini-3.5-flash",
}
KEYS = {"anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}


@pytest.fixture(params=MODELS)
def vendor(request):
    return request.param


@pytest.fixture
def server(vendor, bench, model, serve_vendor, quick_retries):
    bench.restart(model=MODELS[vendor])
    return model if vendor == "anthropic" else serve_vendor(vendor)


@pytest.fixture
def noted():
    return []


@pytest.fixture
def run(bench, noted):
    async def note(words):
        noted.append(words.text)
        return ToolResult(f"Noted {words.text}.")

    tools = [Tool("Note", "Take a note.", Words, note)]
    return lambda *prompts, **fields: bench.run(*prompts, **{"tools": tools, **fields})


def script(server, *steps, **options):
    server.on(anyone(), *steps, **options)


async def test_parallel_calls_get_their_results_over_several_steps(server, run, noted):
    first = say("Two at once.") + call("Note", text='é "1"\n') + call("Note", text="2")
    script(server, first, call("Note", text="3") + call("Missing"), say("Done."))

    outcome = await run(role=role(effort="max"))

    assert (outcome.ending, outcome.text) == ("reply", "Done.")
    assert noted == ['é "1"\n', "2", "3"]
    results = [result["content"] for result in results_in(server.requests[1])]
    assert results == ['Noted é "1"\n.', "Noted 2."]
    assert "Two at once." in server.requests[2].text
    assert "You are worker." in server.requests[0].system


async def test_a_picture_and_a_pdf_arrive(server, run):
    media = (media_block("image/png", "aGVsbG8="), media_block("application/pdf", "JVBERi0="))
    script(server, say("Seen."))
    await run(prompts=[Note("goal", "Look.", media=media)])
    arrived = media_in(server.requests[0].turns[0].blocks)
    assert [block["source"] for block in arrived] == [block["source"] for block in media]


async def test_a_cut_stream_runs_no_tool_and_is_charged(server, run, noted, bench):
    cut = cut_stream(call("Note", text="whole") + call("Note", text="x" * 8000))
    script(server, cut, say("Done."))
    assert (await run()).text == "Done."
    assert noted == [] and server.requests[1].turn == 0
    broken, _ = bench.events(ModelCalled)
    assert broken.output_tokens >= 900 and broken.cost_usd > 0


async def test_the_output_limit_runs_no_tool(server, run, noted):
    long = say("Writing.") + call("Note", text="whole") + call("Note", text="long")
    script(server, stopping(long, "max_tokens"), say("Done."))
    assert (await run()).text == "Done."
    assert noted == [] and "output limit" in server.requests[1].last_message


async def test_arguments_that_are_no_object_get_an_error(server, run, noted):
    broken = ScriptedReply(({"type": "tool_use", "name": "Note", "input": '{"text": "a'},))
    script(server, broken, say("Done."))
    assert (await run()).text == "Done."
    assert noted == [] and "JSON" in server.requests[1].last_message


async def test_a_refusal_runs_no_tool(server, run, noted):
    script(server, stopping(call("Note", text="no"), "refusal"), repeat=True)
    assert (await run()).ending == "refusal" and noted == []


async def test_passing_failures_are_retried_no_sooner_than_asked(server, run):
    limited = http_error(429, "rate_limit_error", headers={"retry-after": "0.15"})
    script(server, http_error(503), stream_error(), limited, say("Done."))
    assert (await run()).text == "Done."
    assert server.requests[3].time - server.requests[2].time >= 0.15


async def test_a_bad_key_stops_at_once_and_names_its_variable(server, run, vendor):
    script(server, http_error(401, "authentication_error"))
    outcome = await run()
    assert outcome.ending == "error" and KEYS.get(vendor, "OPENAI_API_KEY") in outcome.text


@pytest.mark.parametrize("padding", [0, 385], ids=["whole", "where the text is cut"])
async def test_an_error_that_quotes_the_key_does_not_pass_it_on(server, run, vendor, padding):
    key = os.environ[KEYS.get(vendor, "OPENAI_API_KEY")]
    script(server, http_error(401, "authentication_error", f"{'x' * padding} {key} is wrong"))
    text = (await run()).text
    assert "[redacted]" in text and key[:12] not in text


async def test_a_web_page_in_place_of_the_api_is_named(server, run, monkeypatch):
    page = Response(200, {"content-type": "text/html; charset=utf-8"}, "<p>Welcome</p>")
    monkeypatch.setattr(server, "respond", lambda *request: page)
    assert "it is text/html, not a stream" in (await run(retries=0)).text


async def test_cached_tokens_cost_less_and_the_budget_holds(server, run, bench, vendor):
    bench.restart(model=MODELS[vendor], budget_usd=0.08)
    counts = {"cache_creation_input_tokens": 0, "output_tokens": 100}
    cached = using(call("Note"), input_tokens=1_000, cache_read_input_tokens=59_000, **counts)
    fresh = using(call("Note"), input_tokens=60_000, cache_read_input_tokens=0, **counts)
    script(server, cached, fresh)
    assert (await run()).ending == "budget"
    cheap, dear = bench.events(ModelCalled)
    tokens = (cheap.input_tokens, cheap.cache_read_tokens, cheap.output_tokens)
    assert tokens == (1_000, 59_000, 100)
    assert 0 < 3 * cheap.cost_usd < dear.cost_usd


async def test_an_overflow_starts_a_new_context(server, run, vendor):
    message = {
        "anthropic": "prompt is too long: 9 tokens > 8 maximum",
        "openai": "Your input exceeds the context window of this model.",
        "openai-chat": "This model's maximum context length is 8 tokens.",
        "gemini": "The input token count (9) exceeds the maximum number of tokens allowed (8).",
    }[vendor]
    script(server, call("Note", text="kept"), http_error(400, "invalid", message), say("Done."))
    assert (await run()).text == "Done."
    assert server.requests[2].turn == 0 and "Noted kept." in server.requests[2].text


async def test_a_killed_turn_resumes_with_its_reasoning(server, run, noted, bench, vendor):
    script(server, call("Note", text="once"), say("Lost.").once(lambda: False), say("Done."))
    killed = asyncio.create_task(run())
    await until(lambda: len(server.requests) == 2)
    killed.cancel()
    await asyncio.wait([killed])
    bench.restart(model=MODELS[vendor])
    assert (await run()).text == "Done."
    assert (
        noted == ["once"]
        and server.requests[2].body["messages"] == (server.requests[1].body["messages"])
    )


async def test_a_conversation_passes_through_every_vendor_and_back(bench, model, serve_vendor, run):
    for step, vendor in enumerate([*MODELS, *reversed(MODELS)]):
        if step != len(MODELS):
            server = model if vendor == "anthropic" else serve_vendor(vendor)
        script(server, call("Note", text=f"step-{step}"), http_error(403, "permission_error"))
        bench.restart(model=MODELS[vendor])
        outcome = await run(role=role(effort="high"))
        assert "may use this model" in outcome.text
        seen = json.dumps(server.requests[-1].body)
        assert f"step-{step}" in seen and f"step-{max(step - 1, 0)}" in seen


async def test_a_new_model_gets_the_steps_whole_or_as_many_as_fit(bench, model, run):
    notes = [call("Note", text=f"step-{step} {'word ' * 80}") for step in range(6)]
    script(model, *notes, http_error(403, "permission_error"))
    await run()
    bench.restart(model="haiku")
    script(model, http_error(400, "invalid", "prompt is too long"), say("Done."))
    assert (await run()).text == "Done."
    whole, shorter = (request.text for request in model.requests[-2:])
    assert "step-0" in whole and "step-0" not in shorter and "step-5" in shorter


async def test_a_prompt_that_never_fits_ends_the_turn(model, run):
    script(model, call("Note", text="word " * 80))
    script(model, http_error(400, "invalid", "prompt is too long"), repeat=True)
    assert "The prompt alone is too long" in (await run()).text
    assert len(model.requests) <= 5


async def test_a_conversation_of_the_first_release_goes_on(bench, server, run):
    state = json.loads((Path(__file__).parents[1] / "release/format_1/state.json").read_text())
    lines = state["default/transcripts/task-killed-0.jsonl"]
    bench.paths.transcripts.mkdir(parents=True, exist_ok=True)
    (bench.paths.transcripts / "talk.jsonl").write_text("".join(lines))
    script(server, say("Done."))
    assert (await run()).text == "Done."
    assert "killed" in server.requests[0].text
