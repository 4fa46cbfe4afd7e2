"""Runs the terminal app. The input line keeps the focus; the arrows and Tab choose the page."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, Literal

from rich.console import Group
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Static

from gitteam.config import USER
from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.text import one_line, printable
from gitteam.ui.app import prompt
from gitteam.ui.app.commands import AppCommands
from gitteam.ui.app.content import ContentReader, ScreenContent
from gitteam.ui.app.interpreter import as_command
from gitteam.ui.app.rows import HOME, PLAN, SelectedRow
from gitteam.ui.app.widgets import PALETTE, InputLine, LeaveDialog, Sidebar, TabBar

_TABS = {
    "home": ("Chat", "Activity", "Mail", "Help"),
    "plan": ("Plan",),
    "request": ("Request",),
    "member": ("Transcript",),
    "task": ("Task", "Diff", "Review", "CI", "Transcript"),
}
_GROWING_TABS = ("Chat", "Activity", "Mail", "CI", "Transcript")
_POLL_SECONDS = 0.5
_WIDE_TERMINAL = 120
_KEYS = "↑↓ select   Tab next tab   PgUp/PgDn scroll   / commands   F1 help   ^Q leave"
_KEYS_WITHOUT_SIDEBAR = "↑↓ PgUp/PgDn scroll   Tab next tab   Esc back   / commands   ^Q leave"
_STILL_RUNNING = "The run goes on. `gitteam watch{0}` comes back to it; `gitteam stop{0}` ends it."


class TeamApp(App[str]):
    """The app's result is a message to print once it has closed."""

    TITLE = "gitteam"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        ("up", "move(-1)"),
        ("down", "move(1)"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("escape", "go_back"),
        ("f1", "help"),
        ("ctrl+c", "quit"),
        Binding("tab", "tab(1)", priority=True),
        Binding("shift+tab", "tab(-1)", priority=True),
    ]

    def __init__(self, paths: TeamPaths, edit_task: Callable[[str], bool]) -> None:
        # Otherwise Textual answers NO_COLOR with shades of grey, in which red is unreadable.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.ansi_theme_dark = PALETTE
        self.content: ScreenContent | None = None
        self._paths = paths
        self._edit_task = edit_task
        self._commands = AppCommands(paths)
        self._selection, self._tab = HOME, "Chat"
        self._target = prompt.InputTarget("", "")
        self._goal = ""
        self._poll_now = asyncio.Event()
        self._command_lock, self._terminal_lock = asyncio.Lock(), asyncio.Lock()
        self._line = InputLine(compact=True, select_on_focus=False)
        self._header = Static(id="header")
        self._sidebar, self._tabs = Sidebar(self._select), TabBar()
        self._title, self._body = Static(id="title"), Static("Reading the history…")
        self._pane = VerticalScroll(self._body, id="pane", can_focus=False)
        self._notice, self._label = Static(id="notice", classes="hint"), Static(id="target")
        self._keys = Static(_KEYS, id="keys")

    def compose(self) -> ComposeResult:
        yield self._header
        yield Horizontal(self._sidebar, Vertical(self._title, self._tabs, self._pane, id="detail"))
        input_row = Horizontal(self._label, self._line, id="prompt")
        yield Vertical(self._notice, input_row, self._keys, id="foot")

    def on_mount(self) -> None:
        self.run_worker(self._poll())

    async def _poll(self) -> None:
        reader = await asyncio.to_thread(ContentReader, self._paths, self._commands)
        while True:
            self._poll_now.clear()
            requested = self._selection, self._tab
            try:
                content = await asyncio.to_thread(reader.read, *requested)
            except (GitteamError, OSError) as error:
                self._show_notice(str(error), "error")
            else:
                async with self._terminal_lock:
                    if requested == (self._selection, self._tab):
                        self._draw(content)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._poll_now.wait(), _POLL_SECONDS)

    def _draw(self, new: ScreenContent) -> None:
        old, self.content = self.content, new
        page = new.selection, new.tab
        page_changed = not old or page != (old.selection, old.tab)
        # While a line is being typed, only the user's own choice of page may change where it goes.
        if not self._line.value or (page_changed and page == (self._selection, self._tab)):
            self._set_target(prompt.input_target(new.selection, new.status, new.running))
        self._selection, self._tab = page
        self._header.update(new.header, layout=False)
        self._sidebar.show(new.rows, new.selection)
        self._fit_sidebar()
        if page_changed:
            self._tabs.show(_TABS[new.selection.kind], new.tab)
            self._pane.scroll_home(animate=False, immediate=True)
        if not old or new.title != old.title:
            self._title.update(Text(one_line(new.title, 300)))
            self._title.display = bool(new.title)
        if page_changed or (old and new.paragraphs != old.paragraphs):
            if page_changed or self._pane.is_vertical_scroll_end:
                self._pane.anchor(new.tab in _GROWING_TABS)
            self._body.update(Group(*new.paragraphs))
        self._announce_changes(old, new)

    def _fit_sidebar(self) -> None:
        """Hide the sidebar on a narrow terminal, to give a diff or a log the whole width."""
        wide = self._tab == "Help" or (self._selection.kind == "task" and self._tab != "Task")
        fits = not wide or self.size.width >= _WIDE_TERMINAL
        if fits != self._sidebar.display:
            self._sidebar.display = fits
            self._keys.update(_KEYS if fits else _KEYS_WITHOUT_SIDEBAR)

    def _announce_changes(self, old: ScreenContent | None, new: ScreenContent) -> None:
        known = old.status.action_items.values() if old else ()
        added = set(new.status.action_items.values()) - set(known)
        if old and (added or _has_news(old, new)):
            self.bell()
        user_is_idle = self._tab == "Chat" and not self._line.value
        if user_is_idle and any(item.kind == "proposal" for item in added):
            self._select(PLAN)
        # Put back the goal of a run that has just failed, so that it need not be typed again.
        if new.failure and self._goal and not (old and old.failure):
            self._line.value, self._goal = self._line.value or self._goal, ""

    def _set_target(self, target: prompt.InputTarget) -> None:
        if target != self._target:
            self._target = target
            self._label.update(Text(f"{one_line(target.label)} >"))
            self._line.placeholder = one_line(target.placeholder)

    def _select(self, selection: SelectedRow, tab: str = "") -> None:
        self._selection, self._tab = selection, tab or _TABS[selection.kind][0]
        self._poll_now.set()

    def _show_notice(self, text: str, kind: Literal["hint", "done", "error"] = "hint") -> None:
        self._notice.update(Text(printable(text)))
        self._notice.set_classes(kind)
        self._notice.display = bool(text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not isinstance(self.screen, LeaveDialog)

    def action_move(self, step: int) -> None:
        if self._sidebar.display:
            self._show_notice("")
            self._select(self._sidebar.neighbour(self._selection, step))
        else:
            self._pane.scroll_relative(y=step, animate=False)

    def action_page(self, step: int) -> None:
        self._pane.scroll_relative(y=step * (self._pane.size.height - 1), animate=False)

    def action_go_back(self) -> None:
        self._show_notice("")
        self._select(HOME if self._tab == _TABS[self._selection.kind][0] else self._selection)

    def action_help(self) -> None:
        self._select(HOME, "Help")

    def action_open_tab(self, tab: str) -> None:
        self._select(self._selection, tab)

    def action_tab(self, step: int) -> None:
        choices = prompt.completions(self._line.value, self.content.status) if self.content else []
        if choices:
            self._line.value = prompt.completed(choices)
            self._line.action_end()
        else:
            tabs = _TABS[self._selection.kind]
            self.action_open_tab(tabs[(tabs.index(self._tab) + step) % len(tabs)])

    def on_input_changed(self, changed: InputLine.Changed) -> None:
        if changed.value or self._notice.has_class("hint"):
            self._show_notice(prompt.command_hint(changed.value))

    def on_input_submitted(self, submitted: InputLine.Submitted) -> None:
        if (line := submitted.value.strip()) and self.content:
            self._line.clear()
            self._show_notice("")
            self.run_worker(self._submit(line, self._target, self.content))

    async def _submit(self, line: str, target: prompt.InputTarget, content: ScreenContent) -> None:
        try:
            if command := as_command(line, target, content.status):
                answer = await self._command(*command)
            else:
                answer = await self._call(self._commands.send_text, line, target, content.status)
                self._goal = "" if target.member or target.item or line.startswith("@") else line
                if line.startswith("@") or not (target.item or content.selection.kind == "member"):
                    self._select(HOME)
        except (GitteamError, OSError) as error:
            with self._line.prevent(InputLine.Changed):
                self._line.value = self._line.value or line
            self._line.action_end()
            self._show_notice(prompt.with_slash_commands(str(error)), "error")
        else:
            self._show_notice(prompt.with_slash_commands(answer), "done")
        self._poll_now.set()

    async def _command(self, name: str, arguments: list[str]) -> str:
        if name in ("help", "quit"):
            await self.run_action(name)
            return ""
        if name == "show":
            return self._show(*arguments)
        if name == "undo" and arguments:
            self._show_notice("Undoing, which takes a CI run and a review…")
        if name == "edit":
            return await self._edit(arguments[0])
        return await self._call(getattr(self._commands, name), *arguments)

    def _show(self, task_id: str = "") -> str:
        if task_id and self.content and task_id not in self.content.status.tasks:
            raise GitteamError(f"There is no task `{one_line(task_id)}`.")
        self._select(SelectedRow("task", task_id) if task_id else PLAN)
        return ""

    async def _call(self, command: Callable[..., str], *arguments: object) -> str:
        async with self._command_lock:
            return await asyncio.to_thread(command, *arguments)

    async def _edit(self, task_id: str) -> str:
        # Textual hangs if it draws or rings the bell while the editor has the terminal.
        async with self._terminal_lock:
            with self.batch_update(), self.suspend():
                editing = asyncio.create_task(asyncio.to_thread(self._edit_task, task_id))
                # An exception that left this block would leave the terminal suspended.
                await asyncio.wait([editing])
        return f"Saved {task_id}." if editing.result() else "Nothing changed."

    async def action_quit(self) -> None:
        if self._commands.own_run_is_alive or (self.content and self.content.running):
            self.run_worker(self._ask_before_leaving())
        else:
            self.exit()

    async def _ask_before_leaving(self) -> None:
        choice = await self.push_screen_wait(LeaveDialog())
        if choice == "leave":
            team = self._paths.team
            self.exit(_STILL_RUNNING.format("" if team == "default" else f" --team {team}"))
        elif choice == "stop":
            self._show_notice("Stopping, and saving all work…")
            try:
                self.exit(await self._call(self._commands.stop))
            except GitteamError as error:
                self.exit(error.problem)


def _has_news(old: ScreenContent, new: ScreenContent) -> bool:
    """Tell whether mail has come for the user, or the run or its work has ended."""
    has_mail = new.status.unread.get(USER, 0) > old.status.unread.get(USER, 0)
    was_done, is_done = (all(t.finished for t in each.status.tasks.values()) for each in (old, new))
    return has_mail or (old.running and not new.running) or (is_done and not was_done)
