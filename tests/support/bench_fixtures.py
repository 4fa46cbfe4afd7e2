import pytest

from tests.support.agent_bench import Bench


@pytest.fixture
async def bench(project, model):
    bench = Bench(project, model)
    yield bench
    await bench.close()
