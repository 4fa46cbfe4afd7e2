"""A stream that stays open but carries nothing is given up."""

import asyncio
import itertools
import json
from contextlib import suppress

import pytest

START = {"type": "message_start", "message": {"usage": {"input_tokens": 5}}}
BLOCK = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
PING = {"type": "ping"}
END = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}


def text(piece):
    delta = {"type": "text_delta", "text": piece}
    return {"type": "content_block_delta", "index": 0, "delta": delta}


async def run_against(bench, events):
    """Run an agent against a server that sends `events()` for each request, 50 a second."""

    async def respond(reader, writer):
        with suppress(ConnectionError):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
            for event in events():
                writer.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                await writer.drain()
                await asyncio.sleep(0.02)
        writer.close()

    async with await asyncio.start_server(respond, "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]
        bench.restart(base_url=f"http://127.0.0.1:{port}", model_timeout=0.5)
        return await bench.run()


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    monkeypatch.setattr("gitteam.model.providers.anthropic.provider.THINKING_FACTOR", 1)


@pytest.mark.parametrize("nothing", [PING, text("")])
async def test_events_that_carry_nothing_end_in_an_error(bench, nothing):
    outcome = await run_against(
        bench, lambda: itertools.chain([START, BLOCK], itertools.repeat(nothing))
    )

    assert outcome.ending == "error" and "no progress" in outcome.text and "try 2" in outcome.text


async def test_a_slow_reply_that_makes_progress_is_waited_for(bench):
    outcome = await run_against(bench, lambda: [START, BLOCK, *[PING, text("a")] * 25, END])

    assert outcome.text == "a" * 25
