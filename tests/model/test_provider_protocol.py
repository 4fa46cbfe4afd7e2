"""The client with a provider that shares no code with Anthropic's."""

import asyncio
import subprocess
import sys
import threading
from dataclasses import dataclass, field

import pytest

from gitteam.config import Config
from gitteam.events import EventLog, ModelCalled, Notice, read_events
from gitteam.model.base import Reply, Request
from gitteam.model.budget import Budget
from gitteam.model.client import ModelClient
from gitteam.model.errors import BudgetSpent, RetryableError
from gitteam.model.messages import PromptPrefix, text_block, text_in, with_blocks
from gitteam.model.prices import Model, Usage
from tests.support.agent_bench import until

REQUEST = Request(
    model=Model("echo-1", "echo"),
    prefix=PromptPrefix(model="echo-1", system="Repeat.", tools=[]),
    messages=with_blocks([], "user", [text_block("one two three")]),
    role="coder",
    labels={"member": "coder-1", "task_id": "t1"},
)


@dataclass
class EchoStream:
    words: list
    after_first_word: object
    usage: Usage = field(default_factory=Usage)
    received: int = 0

    async def read(self):
        self.usage = Usage(input_tokens=1, output_tokens=1)
        if self.after_first_word:
            await self.after_first_word()
        self.usage = Usage(input_tokens=1, output_tokens=len(self.words))
        return Reply(content=[text_block(" ".join(self.words))], stop_reason="end_turn")


@dataclass
class EchoProvider:
    """Repeats the last message at one token a word. Each stream uses up one of the `faults`."""

    faults: list = field(default_factory=list)
    streams: list = field(default_factory=list)
    closed: bool = False

    async def send(self, request):
        words = text_in(request.messages[-1]["content"]).split()
        self.streams.append(EchoStream(words, self.faults.pop(0) if self.faults else None))
        return self.streams[-1]

    async def close(self):
        self.closed = True


def make_client(tmp_path, connect, **settings):
    budget = Budget(None, "run", Config(**settings))
    return ModelClient(connect, budget, EventLog(tmp_path / "events"))


def events(tmp_path, kind):
    return [event for event in read_events(tmp_path / "events")[0] if isinstance(event, kind)]


async def test_another_provider_is_retried_billed_and_capped(tmp_path, quick_retries):
    async def break_off():
        raise RetryableError("The line broke.")

    provider, stored = EchoProvider([break_off]), []
    client = make_client(tmp_path, lambda name: provider, max_tokens=4)

    reply = await client.ask(REQUEST, lambda *arguments: stored.append(arguments))

    assert text_in(reply.content) == "one two three"
    assert stored == [(reply, 4, 0)]
    assert [(c.model, c.member, c.output_tokens) for c in events(tmp_path, ModelCalled)] == [
        ("echo-1", "coder-1", 1),
        ("echo-1", "coder-1", 3),
    ]
    [notice] = events(tmp_path, Notice)
    assert notice.task_id == "t1" and "The line broke." in notice.text
    with pytest.raises(BudgetSpent):
        await client.ask(REQUEST)
    await client.close()
    assert len(provider.streams) == 2 and provider.closed


async def test_a_cancelled_stream_is_billed_and_not_stored(tmp_path):
    provider, stored = EchoProvider([asyncio.Future]), []
    client = make_client(tmp_path, lambda name: provider)
    asking = asyncio.create_task(client.ask(REQUEST, lambda *arguments: stored.append(arguments)))
    await until(lambda: provider.streams)
    asking.cancel()
    await asyncio.wait([asking])
    assert [call.output_tokens for call in events(tmp_path, ModelCalled)] == [1]
    assert stored == []


async def test_the_provider_is_made_once_and_off_the_event_loop(tmp_path):
    threads = []

    def connect(name):
        threads.append(threading.current_thread())
        return EchoProvider()

    client = make_client(tmp_path, connect)
    await asyncio.gather(*(client.ask(REQUEST) for _ in range(3)))
    assert len(threads) == 1 and threads[0] is not threading.current_thread()


def test_importing_the_agents_does_not_import_the_sdk():
    code = "import sys, gitteam.agent.wiring; print('anthropic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
