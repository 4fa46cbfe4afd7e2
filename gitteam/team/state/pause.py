"""Pausing: every agent waits before its next model call."""

import asyncio
from dataclasses import replace
from functools import cached_property

from gitteam.agent.agents import Agents
from gitteam.agent.base import Assignment, Outcome


class PauseSwitch:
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


class PausableAgents(Agents):
    @cached_property
    def brake(self) -> PauseSwitch:
        return PauseSwitch()

    async def run(self, assignment: Assignment) -> Outcome:
        async def before_request() -> None:
            if assignment.before_request:
                await assignment.before_request()
            await self.brake.wait()

        return await super().run(replace(assignment, before_request=before_request))
