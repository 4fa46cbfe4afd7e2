import pytest

from tests.support.gate_rig import Rig


@pytest.fixture
async def rig(project):
    rig = Rig(project)
    yield rig
    for gate in rig.gates:
        await gate.close()
    assert rig.ci.open_now == 0
