"""Defines the app's own widgets."""

from collections.abc import Callable
from typing import ClassVar

from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.geometry import Region, Size
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Input, Static

from gitteam.text import printable
from gitteam.ui.app.rows import Row, SelectedRow

_TO_SYMBOLS = str.maketrans("\n\t", "␤␉")
_FROM_SYMBOLS = str.maketrans("␤␉", "\n\t")
# The eight ANSI colours, light enough to read on the app's dark background.
PALETTE = TerminalTheme(
    background=(18, 18, 18),
    foreground=(224, 224, 224),
    normal=[
        *((18, 18, 18), (255, 123, 114), (126, 211, 137), (232, 188, 100)),
        *((121, 174, 252), (210, 168, 255), (110, 205, 222), (224, 224, 224)),
    ],
)


class Sidebar(ScrollView, can_focus=False):
    """Draws only the visible rows, so a board of thousands costs no more than one of ten."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"sidebar--selected"}

    def __init__(self, on_select: Callable[[SelectedRow], None]) -> None:
        super().__init__()
        self._on_select = on_select
        self._rows: list[Row] = []
        self._selection: SelectedRow | None = None

    def show(self, rows: list[Row], selection: SelectedRow) -> None:
        self.virtual_size = Size(0, len(rows))
        if selection != self._selection:
            line = [row.selection for row in rows].index(selection)
            self.scroll_to_region(Region(0, max(line - 1, 0), 1, 3), animate=False)
        if (rows, selection) != (self._rows, self._selection):
            self._rows, self._selection = rows, selection
            self.refresh()

    def neighbour(self, selection: SelectedRow, step: int) -> SelectedRow:
        order = list(dict.fromkeys(row.selection for row in self._rows if row.selection))
        if selection not in order:
            return selection
        return order[(order.index(selection) + step) % len(order)]

    def render_line(self, y: int) -> Strip:
        row, width = self._row_at(y), self.scrollable_content_region.width
        selected = row.selection is not None and row.selection == self._selection
        line = Text.assemble("▸" if selected else " ", row.fitted(width - 2), " ")
        style = self.get_component_rich_style("sidebar--selected") if selected else self.rich_style
        return Strip(line.render(self.app.console)).apply_style(style)

    def on_click(self, click: events.Click) -> None:
        if selection := self._row_at(click.y).selection:
            self._on_select(selection)

    def _row_at(self, y: int) -> Row:
        line = y + self.scroll_offset.y
        return self._rows[line] if line < len(self._rows) else Row()


class TabBar(Static):
    def on_mount(self) -> None:
        self.auto_links = False  # Otherwise each tab is underlined like a link.

    def show(self, tabs: tuple[str, ...], selected: str) -> None:
        bar = Text()
        for tab in tabs:
            label = Text(f" {tab} ", "bold reverse" if tab == selected else "dim")
            bar.append_text(label.on(click=f"app.open_tab({tab!r})"))
        self.update(bar)
        self.display = len(tabs) > 1


class InputLine(Input):
    """Holds text of many lines on one, with a symbol for each line break and tab."""

    def validate_value(self, value: str) -> str:
        return value.translate(_TO_SYMBOLS)

    def _on_paste(self, event: events.Paste) -> None:
        # Input itself would keep only the first line. Terminals paste a line break as CR.
        event.text = printable("\n".join(event.text.splitlines())).translate(_TO_SYMBOLS)

    async def action_submit(self) -> None:
        self.post_message(self.Submitted(self, self.value.translate(_FROM_SYMBOLS)))


class LeaveDialog(ModalScreen[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("l,L,enter", "dismiss('leave')"),
        ("s,S", "dismiss('stop')"),
        ("escape", "dismiss"),
    ]

    def compose(self) -> ComposeResult:
        yield Static(
            "[b]The run is still active.[/]\n\n"
            "[b reverse] L [/]  Leave it running. It may spend up to its budget.\n"
            "[b reverse] S [/]  Stop it and leave. All work is kept.\n"
            "[b reverse]Esc[/]  Stay."
        )
