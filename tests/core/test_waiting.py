"""Long work on workspaces does not hold up the rest of a run."""

import asyncio
import threading

from gitteam.waiting import in_thread


async def test_short_calls_do_not_queue_behind_checkouts():
    done = threading.Event()
    checkouts = [asyncio.create_task(in_thread(done.wait, 60)) for _ in range(40)]
    await asyncio.sleep(0.01)

    await asyncio.to_thread(done.set)

    assert all(await asyncio.gather(*checkouts))
