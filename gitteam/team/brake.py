"""Pausing: every agent waits before its next model call."""

import asyncio
from dataclasses import dataclass, replace

from gitteam.agent.base import Agent, Assignment, Outcome


class Brake:
    def __init__(self) -> None:
        self._released = asyncio.Event()
        self._released.set()

    @property
    def on(self) -> bool:
        return not self._released.is_set()

    def set(self, on: bool) -> None:
        if on:
            self._released.clear()
        else:
            self._released.set()

    async def wait(self) -> None:
        await self._released.wait()


@dataclass(frozen=True)
class Pausable:
    """An Agent whose model calls wait for the brake."""

    agent: Agent
    brake: Brake

    async def run(self, assignment: Assignment) -> Outcome:
        async def before_request() -> None:
            if assignment.before_request:
                await assignment.before_request()
            await self.brake.wait()

        return await self.agent.run(replace(assignment, before_request=before_request))
