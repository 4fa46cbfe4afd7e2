"""A fault of the machine in the gate is not blamed on the change."""

import asyncio
import gc
import shutil

import pytest

from gitteam.gate.base import Failed, Returned
from gitteam.workspace.base import CommandResult
from tests.support.gate_rig import FakeWorkspace, until


@pytest.mark.parametrize(("free", "outcome"), [(0, Failed), (1 << 40, Returned)])
async def test_ci_that_runs_out_of_space_goes_back_only_if_there_is_space(
    rig, monkeypatch, free, outcome
):
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    rig.restart(ci_retries=0)
    rig.ci.next_results = [CommandResult(exit_code=1, output="cc: No space left on device")]

    assert isinstance(await rig.submit(rig.work("a")), outcome)
    assert rig.landed() == []


async def test_a_landing_that_fails_while_it_is_cancelled_logs_no_traceback(rig, caplog):
    async def cancel_and_fail(_):
        submit.cancel()
        await asyncio.sleep(0.05)
        raise OSError("Too many open files")

    submit = rig.submit(rig.work("a"), cancel_and_fail)
    await asyncio.wait([submit])
    assert submit.cancelled()
    submit = None
    gc.collect()

    assert "never retrieved" not in caplog.text


async def test_ci_that_fails_while_it_is_cancelled_logs_no_traceback(rig, caplog, monkeypatch):
    async def fail(_):
        rig.ci.open_now -= 1
        raise OSError("Too many open files")

    monkeypatch.setattr(FakeWorkspace, "close", fail)
    rig.ci.hold("a")
    submit = rig.submit(rig.work("a"))
    await until(lambda: rig.ci.started)
    submit.cancel()
    await asyncio.wait([submit])
    await rig.gate.close()
    submit = None
    gc.collect()

    assert "never retrieved" not in caplog.text
