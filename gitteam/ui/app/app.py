"""The terminal app. The keyboard stays in the input line; arrows and Tab move around it."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, Literal

from rich.console import Group
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.text import one_line, printable
from gitteam.ui.app.frame import Frame, FrameMaker
from gitteam.ui.app.launcher import Launcher
from gitteam.ui.app.page import HOME, PLAN, TABS, SelectedRow
from gitteam.ui.app.prompt import (
    COMMANDS,
    Addressee,
    Interpreter,
    completions,
    in_app_words,
    parse_command,
)
from gitteam.ui.app.widgets import (
    PALETTE,
    Header,
    InputLine,
    LeaveDialog,
    Leaving,
    Pane,
    Sidebar,
    TabBar,
)
from gitteam.ui.formatting import columns
from gitteam.ui.user_commands import UserCommands

_POLL_SECONDS = 0.5
_NARROW = 120
_KEYS = "↑↓ select   Tab next tab   PgUp/PgDn scroll   / commands   F1 help   ^Q leave"
_KEYS_WITHOUT_SIDEBAR = "↑↓ PgUp/PgDn scroll   Tab next tab   Esc back   / commands   ^Q leave"
_STILL_RUNNING = "The run goes on. `gitteam watch{0}` comes back to it; `gitteam stop{0}` ends it."


class TeamApp(App[str]):
    """Its result is a last word for the terminal that it leaves."""

    TITLE = "gitteam"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        ("up", "move(-1)"),
        ("down", "move(1)"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("escape", "step_back"),
        ("f1", "help"),
        ("ctrl+c", "quit"),
        Binding("tab", "tab(1)", priority=True),
        Binding("shift+tab", "tab(-1)", priority=True),
    ]

    def __init__(self, paths: TeamPaths, edit_task: Callable[[str], bool]) -> None:
        # Otherwise Textual answers NO_COLOR with shades of grey, in which red is unreadable.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.ansi_theme_dark = PALETTE
        self.frame: Frame | None = None
        self._paths = paths
        self._edit_task = edit_task
        self._launcher = Launcher(paths)
        self._interpreter = Interpreter(UserCommands(paths), self._launcher)
        self._wanted = HOME, "Chat"
        self._addressee = Addressee("", "")
        self._goal = ""
        self._stale = asyncio.Event()
        self._one_order_at_a_time = asyncio.Lock()
        self._line = InputLine(compact=True, select_on_focus=False)
        self._header, self._sidebar, self._tabs = Header(), Sidebar(), TabBar()
        self._title, self._body = Static(id="title"), Static("Reading the history…")
        self._pane = Pane(self._body)
        self._notice, self._label = Static(id="notice"), Static(id="addressee")
        self._keys = Static(_KEYS, id="keys")

    def compose(self) -> ComposeResult:
        yield self._header
        detail = Vertical(self._title, self._tabs, self._pane, id="detail")
        yield Horizontal(self._sidebar, detail)
        prompt = Horizontal(self._label, self._line, id="prompt")
        yield Vertical(self._notice, prompt, self._keys, id="foot")

    def on_mount(self) -> None:
        self._tell("")
        self.run_worker(self._keep_fresh())

    async def _keep_fresh(self) -> None:
        frames = await asyncio.to_thread(FrameMaker, self._paths, self._launcher)
        while True:
            self._stale.clear()
            wanted = self._wanted
            try:
                frame = await asyncio.to_thread(frames.make, *wanted)
            except (GitteamError, OSError) as error:
                self._tell(str(error), "error")
            else:
                if wanted == self._wanted:
                    self._draw(frame)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stale.wait(), _POLL_SECONDS)

    def _draw(self, frame: Frame) -> None:
        last, self.frame = self.frame, frame
        turned = not last or (last.selection, last.tab) != (frame.selection, frame.tab)
        # While a line is being typed, only the person's own move may change whom it goes to.
        if not self._line.value or (turned and self._wanted == (frame.selection, frame.tab)):
            self._address(frame.addressee)
        self._wanted = frame.selection, frame.tab
        self._header.show(frame.header)
        self._sidebar.show(frame.rows, frame.selection)
        self._make_room(frame)
        if turned:
            self._tabs.show(TABS[frame.selection.kind], frame.tab)
            self._tabs.display = len(TABS[frame.selection.kind]) > 1
        if not last or frame.page.title != last.page.title:
            self._title.update(Text(one_line(frame.page.title, 300)))
            self._title.display = bool(frame.page.title)
        if turned or (last and frame.page.blocks != last.page.blocks):
            self._fill_pane(frame, turned)
        self._notice_news(frame, last)

    def _make_room(self, frame: Frame) -> None:
        """On a narrow terminal a diff or a log gets the whole width."""
        wide = frame.tab == "Help" or (frame.selection.kind == "task" and frame.tab != "Task")
        if (fits := not wide or self.size.width >= _NARROW) != self._sidebar.display:
            self._sidebar.display = fits
            self._keys.update(_KEYS if fits else _KEYS_WITHOUT_SIDEBAR)

    def _fill_pane(self, frame: Frame, turned: bool) -> None:
        if turned:
            self._pane.scroll_home(animate=False, immediate=True)
        if turned or self._pane.is_vertical_scroll_end:
            self._pane.anchor(frame.page.follows)
        self._body.update(Group(*frame.page.blocks))

    def _notice_news(self, frame: Frame, last: Frame | None) -> None:
        news = set(frame.situation.needs) - set(last.situation.needs if last else ())
        if news and last:
            self.bell()
        at_leisure = self._wanted == (HOME, "Chat") and not self._line.value
        if at_leisure and any(need.kind == "proposal" for need in news):
            self._select(PLAN)
        if frame.failure and self._goal and not (last and last.failure):
            self._line.value, self._goal = self._line.value or self._goal, ""

    def _address(self, addressee: Addressee) -> None:
        if addressee != self._addressee:
            self._addressee = addressee
            self._label.update(Text(f"{one_line(addressee.label)} >"))
            self._line.placeholder = one_line(addressee.placeholder)

    def _select(self, selection: SelectedRow, tab: str = "") -> None:
        self._wanted = selection, tab or TABS[selection.kind][0]
        self._stale.set()

    def _tell(self, text: str, kind: Literal["hint", "done", "error"] = "hint") -> None:
        self._notice.update(Text(printable(text)))
        self._notice.set_classes(kind)
        self._notice.display = bool(text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not isinstance(self.screen, LeaveDialog)

    def action_move(self, step: int) -> None:
        if self._sidebar.display:
            self._tell("")
            self._select(self._sidebar.neighbour(self._wanted[0], step))
        else:
            self._pane.scroll_relative(y=step, animate=False)

    def action_page(self, step: int) -> None:
        self._pane.scroll_relative(y=step * (self._pane.size.height - 1), animate=False)

    def action_step_back(self) -> None:
        selection, tab = self._wanted
        self._tell("")
        self._select(HOME if tab == TABS[selection.kind][0] else selection)

    def action_help(self) -> None:
        self._select(HOME, "Help")

    def action_tab(self, step: int) -> None:
        if choices := self.frame and completions(self._line.value, self.frame.situation):
            shared = os.path.commonprefix(choices)  # noqa: RUF071 - these are not paths
            self._line.value = shared + " " * (len(choices) == 1)
            self._line.action_end()
            return
        selection, tab = self._wanted
        tabs = TABS[selection.kind]
        self._select(selection, tabs[(tabs.index(tab) + step) % len(tabs)])

    def on_sidebar_picked(self, picked: Sidebar.Picked) -> None:
        self._select(picked.selection)

    def on_tab_bar_picked(self, picked: TabBar.Picked) -> None:
        self._select(self._wanted[0], picked.tab)

    def on_input_changed(self, changed: InputLine.Changed) -> None:
        if changed.value or self._notice.has_class("hint"):
            self._tell(_hint(changed.value))

    def on_input_submitted(self, submitted: InputLine.Submitted) -> None:
        if (line := submitted.value.strip()) and self.frame:
            self._line.clear()
            self._tell("")
            self.run_worker(self._carry_out(line, self._addressee, self.frame))

    async def _carry_out(self, line: str, to: Addressee, frame: Frame) -> None:
        try:
            if line.startswith("/"):
                answer = await self._command(*parse_command(line))
            else:
                answer = await self._order(self._interpreter.text, line, to, frame.situation)
                self._goal = "" if to.member or to.need or line.startswith("@") else line
                if line.startswith("@") or not (to.need or frame.selection.kind == "member"):
                    self._select(HOME)
        except (GitteamError, OSError) as error:
            with self._line.prevent(InputLine.Changed):
                self._line.value = self._line.value or line
            self._line.action_end()
            self._tell(in_app_words(str(error)), "error")
        else:
            self._tell(in_app_words(answer), "done")
        self._stale.set()

    async def _command(self, name: str, arguments: list[str]) -> str:
        match name:
            case "help":
                self.action_help()
            case "quit":
                await self.action_quit()
            case "edit":
                return self._edit(arguments[0])
            case _:
                return await self._order(self._interpreter.command, name, arguments)
        return ""

    async def _order(self, give: Callable[..., str], *arguments: object) -> str:
        async with self._one_order_at_a_time:
            return await asyncio.to_thread(give, *arguments)

    def _edit(self, task_id: str) -> str:
        with self.suspend():
            # An exception that left this block would leave the terminal suspended.
            try:
                return f"Saved {task_id}." if self._edit_task(task_id) else "Nothing changed."
            except (GitteamError, OSError) as error:
                failure = error
        raise failure

    async def action_quit(self) -> None:
        if self._launcher.alive or (self.frame and self.frame.running):
            self.push_screen(LeaveDialog(), self._leave)
        else:
            self.exit()

    def _leave(self, choice: Leaving | None) -> None:
        if choice == "leave":
            team = self._paths.team
            self.exit(_STILL_RUNNING.format("" if team == "default" else f" --team {team}"))
        elif choice == "stop":
            self._tell("Stopping, and saving all work…")
            self.run_worker(self._stop_and_exit())

    async def _stop_and_exit(self) -> None:
        try:
            self.exit(await self._order(self._interpreter.stop))
        except GitteamError as error:
            self.exit(error.problem)


def _hint(line: str) -> str:
    """The commands that a line could still become."""
    if not line.startswith("/"):
        return ""
    word, space, _ = line.partition(" ")
    matching = [
        command
        for name, command in COMMANDS.items()
        if (f"/{name}" == word if space else f"/{name}".startswith(word))
    ]
    if len(matching) > 5:
        return "  ".join(f"/{command.name}" for command in matching)
    return "\n".join(columns([(command.usage, command.help) for command in matching]))
