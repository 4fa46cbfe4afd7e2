"""Drives the terminal app with Textual's pilot: types as a user would, and reads the screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

from gitteam.ui.app.app import TeamApp
from gitteam.ui.app.widgets import InputLine


class AppDriver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.line = self.app.query_one(InputLine)

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    async def sees(self, *texts):
        deadline = time.monotonic() + 90
        while not all(text in self.screen for text in texts):
            assert time.monotonic() < deadline, f"{texts} never showed in:\n{self.screen}"
            await asyncio.sleep(0.05)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def enter(self, text):
        await self.type(text)
        await self.press("enter")

    async def select(self, name):
        rows = [row.selection.name if row.selection else None for row in self.app.content.rows]
        await self.pilot.click("Sidebar", offset=(2, rows.index(name)))
        while self.app.content.selection.name != name:
            await asyncio.sleep(0.02)


@asynccontextmanager
async def open_app(project, size=(80, 24)):
    app = TeamApp(project.paths, edit_task=lambda task_id: False)
    async with app.run_test(size=size) as pilot:
        driver = AppDriver(pilot)
        await driver.sees("Overview")
        yield driver
