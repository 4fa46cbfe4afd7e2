"""Finds out when a container has gone over a cap. Its cgroup is what holds it there."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from gitteam.sandbox.caps.limits import Breach, Caps
from gitteam.sandbox.docker.engine import ENGINE_ERRORS, Container

_IDLE_PROCESSES = 2
_EVENT_SECONDS = 0.2
"""The engine reports a lack of memory a moment after the kernel has killed a process."""


class ContainerUsage:
    """Implements `ResourceUsage`. The engine cannot kill one command, so a breach ends them all."""

    temp_on_disk: tuple[Path, ...] = ()

    def __init__(self, container: Container, caps: Caps) -> None:
        self.caps = caps
        self.has_processes = self.is_working = False
        self._container, self._api = container, container.engine.api
        self._cpu_used = 0

    async def check(self, exit_code: int | None) -> Breach | None:
        if exit_code:
            await asyncio.sleep(_EVENT_SECONDS)
        return await asyncio.to_thread(self._check)

    def unlinked_bytes(self) -> int:
        return 0

    def kill_writers(self, *, everything: bool) -> Breach:
        return Breach("disk", ends_sandbox=True)

    def _check(self) -> Breach | None:
        self.has_processes = False
        with suppress(*ENGINE_ERRORS, KeyError):  # The container is gone.
            if self._ran_out_of_memory():
                return Breach("memory", ends_sandbox=True)
            stats = self._api.stats(self._container.name, stream=False, one_shot=True)
            cpu_used = stats["cpu_stats"]["cpu_usage"]["total_usage"]
            self.is_working, self._cpu_used = cpu_used != self._cpu_used, cpu_used
            processes = stats["pids_stats"]["current"]
            self.has_processes = processes > _IDLE_PROCESSES
            if processes > self.caps.processes:
                return Breach("processes", ends_sandbox=True)
        return None

    def _ran_out_of_memory(self) -> bool:
        wanted = {"container": self._container.name, "event": "oom"}
        # With whole seconds, the engine would either wait or leave out the newest events.
        now: Any = f"{time.time():.6f}"
        return bool(list(self._api.events(since=1, until=now, filters=wanted)))
