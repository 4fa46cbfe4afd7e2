"""Follows a run on its own terminal, asks for each decision, and carries out what is typed."""

import asyncio
import os
import sys
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gitteam import events as ev
from gitteam.api import RunResult, Team
from gitteam.board.approval import approved_fields
from gitteam.cli.approval import plan_screen
from gitteam.cli.running import with_screen
from gitteam.cli.terminal import questions
from gitteam.cli.terminal.commands import TerminalCommands
from gitteam.cli.terminal.keyboard import Keyboard, is_in_foreground
from gitteam.cli.terminal.plain_keyboard import PlainKeyboard
from gitteam.cli.terminal.progress import ProgressPrinter
from gitteam.config import USER
from gitteam.errors import GitteamError
from gitteam.ui.app.interpreter import entries_in
from gitteam.ui.app.prompt import completions, with_slash_commands
from gitteam.ui.formatting import is_important
from gitteam.ui.panel import Panel
from gitteam.ui.team_status import ActionItem, StatusReader
from gitteam.waiting import in_thread

_POLL_SECONDS = 0.5


class TerminalSession:
    """Like the app, it reads the team's files and steers by writing to them.

    What is typed goes to `_target`. That changes only while nobody is typing, and what was typed
    before a question is dropped, so no text can answer a question that the person has not seen.
    """

    def __init__(self, team: Team, *, approved_beforehand: bool) -> None:
        self._team = team
        self._approved_beforehand = approved_beforehand
        self._plan_approved = False
        self._reader = StatusReader(team.paths)
        self._status, _ = self._reader.read()
        self._commands = TerminalCommands(team.paths, self._status)
        self._panel = Panel()
        self._keyboard = self._choose_keyboard()
        self._progress = ProgressPrinter(self._keyboard)
        self._read_error = ""
        self._reading: asyncio.Task[str] | None = None
        self._target = questions.target_for(None, None)
        self._plan_shown: ev.PlanProposed | None = None
        self._shown = self._status
        self._wrote_last: str | None = None
        self._wake = asyncio.Event()
        self._run_ended = self._input_ended = self._person_has_left = False

    async def during(self, run: Coroutine[Any, Any, RunResult]) -> RunResult:
        loop = asyncio.get_running_loop()

        def on_event(event: ev.Event) -> None:
            if is_important(event):
                loop.call_soon_threadsafe(self._wake.set)

        with self._team.events.listening(on_event):
            return await with_screen(run, self._follow(), self._end)

    def _choose_keyboard(self) -> Keyboard:
        if not (sys.stderr.isatty() and self._panel.can_draw):
            return PlainKeyboard()
        from gitteam.cli.terminal.line_editor import LineEditor

        return LineEditor(lambda line: completions(line, self._status))

    def _end(self) -> None:
        self._run_ended = True
        self._wake.set()

    async def _follow(self) -> None:
        try:
            while not self._run_ended:
                self._wake.clear()
                await self._print_progress()
                await self._choose_target()
                self._show_prompt()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), _POLL_SECONDS)
                if self._reading and self._reading.done():
                    await self._take_entry(self._reading)
        finally:
            if self._reading:
                self._reading.cancel()
                await asyncio.gather(self._reading, return_exceptions=True)
        await self._print_progress()

    async def _print_progress(self) -> None:
        try:
            self._status, events = await asyncio.to_thread(self._reader.read)
        except (GitteamError, OSError) as error:
            # The run decides for itself whether it can go on.
            if str(error) != self._read_error:
                self._read_error = str(error)
                self._keyboard.print(self._read_error, "red")
            return
        for event in events:
            self._progress.print(event)
            match event:
                case ev.PlanProposed() if self._approved_beforehand:
                    self._keyboard.print(await self._plan_screen(event))
                case ev.PlanDecided(approved=True):
                    self._plan_approved = True
                case ev.MailSent() if event.recipient == USER:
                    self._wrote_last = event.member

    async def _plan_screen(self, plan: ev.PlanProposed) -> str:
        if plan.summary.strip() == self._progress.last_message:
            plan = replace(plan, summary="")  # It has just been printed as the lead's reply.
        started = self._status.view.started
        settings = started.settings if started else {}
        return await asyncio.to_thread(plan_screen, self._team, plan, settings) + "\n"

    def _open_questions(self) -> list[ActionItem]:
        run = self._status.run
        if not run or run.pid != os.getpid() or self._input_ended:
            return []
        items = questions.open_questions(
            self._status, self._commands.left, plan_approved=self._plan_approved
        )
        if self._approved_beforehand or self._plan_is_outdated():
            return [item for item in items if item.kind != "proposal"]
        return items

    def _plan_is_outdated(self) -> bool:
        """Tell whether the plan on the screen was edited. The run is about to propose it again."""
        now, shown = (list(map(approved_fields, s.planned)) for s in (self._status, self._shown))
        return self._status.view.plan is self._plan_shown and now != shown

    async def _choose_target(self) -> None:
        if self._input_ended:
            await self._tell_run_of_end_of_input()
            return
        if self._question_stands() or self._is_busy():
            return
        item, plan = next(iter(self._open_questions()), None), self._status.view.plan
        is_plan = item and item.kind == "proposal"
        screen = await self._plan_screen(plan) if is_plan and plan else ""
        if self._is_busy():
            return
        withdrawn = self._target.item
        if withdrawn:
            self._keyboard.print(f"{withdrawn.title}: that was decided or changed elsewhere.")
        if withdrawn or item:
            self._keyboard.discard_typed()
        elif self._keyboard.has_draft:
            return  # New mail must not change whom a begun line is for.
        if screen:
            self._keyboard.print(screen)
            self._plan_shown, self._shown = plan, self._status
        elif item:
            self._keyboard.print(f"\n{questions.describe_item(item)}", "yellow")
        self._target = questions.target_for(item, self._wrote_last)
        self._repeat_question()

    def _question_stands(self) -> bool:
        asked = self._target.item
        if asked and asked.kind == "proposal" and self._status.view.plan is not self._plan_shown:
            return False
        return asked in self._open_questions()

    def _is_busy(self) -> bool:
        """Tell whether an entry is under way, and must still go where it was meant to."""
        return self._keyboard.is_typing or bool(self._reading and self._reading.done())

    def _repeat_question(self) -> None:
        if self._target.item:
            self._keyboard.print(questions.question_about(self._target.item), "bold")

    def _show_prompt(self) -> None:
        if self._input_ended or not is_in_foreground():
            self._keyboard.set_prompt("", "", "")
            return
        panel = ""
        if self._status.state in ("running", "paused"):
            needs = questions.needs_you(self._status, self._target.item)
            panel = self._panel.as_text(self._status.view, needs)
        self._keyboard.set_prompt(f"{self._target.label} > ", self._target.placeholder, panel)
        if not self._reading:
            self._reading = asyncio.create_task(self._keyboard.read())
            self._reading.add_done_callback(lambda _: self._wake.set())

    async def _take_entry(self, read: asyncio.Task[str]) -> None:
        self._reading = None
        try:
            text = read.result()
        except EOFError:
            self._input_ended, self._progress.asks_decisions = True, False
            self._keyboard.print("End of input. The run ends when it cannot go on without you.")
            return
        for entry in entries_in(text, self._status.tasks):
            await self._carry_out(entry)
        await self._print_progress()
        if self._question_stands():
            self._repeat_question()
        else:
            self._target = questions.target_for(None, self._wrote_last)

    async def _carry_out(self, entry: str) -> None:
        try:
            reply = await in_thread(self._commands.carry_out, entry, self._target, self._status)
        except (GitteamError, OSError) as error:
            self._keyboard.print(with_slash_commands(str(error)), "red")
            return
        if self._target.member:
            self._wrote_last = None
        if reply:
            self._keyboard.print(reply)

    async def _tell_run_of_end_of_input(self) -> None:
        # A run that is starting drops the commands that it finds.
        if not self._person_has_left and self._status.state in ("running", "paused"):
            self._person_has_left = True
            with suppress(GitteamError):
                await in_thread(self._team.steering.leave)
