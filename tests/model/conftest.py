import pytest

from gitteam.model import client
from tests.support.agent_bench import Bench


@pytest.fixture
async def bench(project, model):
    bench = Bench(project, model)
    yield bench
    await bench.close()


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(client, "FIRST_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(client, "RETRY_SECONDS", 0.2)
