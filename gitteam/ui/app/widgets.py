"""The app's own widgets."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.geometry import Region, Size
from textual.message import Message
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input, Static

from gitteam.text import printable
from gitteam.ui.app.page import SelectedRow
from gitteam.ui.app.rows import Row

# The eight ANSI colours, light enough to read on the app's dark background.
PALETTE = TerminalTheme(
    background=(18, 18, 18),
    foreground=(224, 224, 224),
    normal=[
        *((18, 18, 18), (255, 123, 114), (126, 211, 137), (232, 188, 100)),
        *((121, 174, 252), (210, 168, 255), (110, 205, 222), (224, 224, 224)),
    ],
)


def _fitted(row: Row, width: int) -> Text:
    left = row.left.copy()
    left.truncate(max(width - row.right.cell_len - 1, 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", row.right)


class Header(Widget):
    row = Row()

    def show(self, row: Row) -> None:
        if row != self.row:
            self.row = row
            self.refresh()

    def render(self) -> Text:
        return _fitted(self.row, self.size.width)


class Sidebar(ScrollView, can_focus=False):
    """Draws only the rows in sight, so a board of thousands costs no more than one of ten."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"sidebar--chosen"}

    @dataclass
    class Picked(Message):
        selection: SelectedRow

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._selection: SelectedRow | None = None

    def show(self, rows: list[Row], selection: SelectedRow) -> None:
        if (rows, selection) == (self.rows, self._selection):
            return
        moved, self.rows, self._selection = selection != self._selection, rows, selection
        self.virtual_size = Size(0, len(rows))
        if moved:
            line = next(n for n, row in enumerate(rows) if row.selection == selection)
            self.scroll_to_region(Region(0, max(line - 1, 0), 1, 3), animate=False)
        self.refresh()

    def neighbour(self, selection: SelectedRow, step: int) -> SelectedRow:
        order = list(dict.fromkeys(row.selection for row in self.rows if row.selection))
        return (
            order[(order.index(selection) + step) % len(order)] if selection in order else selection
        )

    def render_line(self, y: int) -> Strip:
        row, width = self._row_at(y), self.scrollable_content_region.width
        chosen = row.selection is not None and row.selection == self._selection
        line = Text.assemble("▸" if chosen else " ", _fitted(row, width - 2), " ")
        strip = Strip(line.render(self.app.console))
        return strip.apply_style(
            self.get_component_rich_style("sidebar--chosen") if chosen else self.rich_style
        )

    def on_click(self, click: events.Click) -> None:
        if selection := self._row_at(click.y).selection:
            self.post_message(self.Picked(selection))

    def _row_at(self, y: int) -> Row:
        line = y + self.scroll_offset.y
        return self.rows[line] if line < len(self.rows) else Row()


class TabBar(Static):
    @dataclass
    class Picked(Message):
        tab: str

    def show(self, tabs: tuple[str, ...], chosen: str) -> None:
        bar = Text()
        for tab in tabs:
            label = Text(f" {tab} ", "bold reverse" if tab == chosen else "dim")
            label.apply_meta({"tab": tab})
            bar.append_text(label)
        self.update(bar)

    def on_click(self, click: events.Click) -> None:
        if tab := click.style.meta.get("tab"):
            self.post_message(self.Picked(tab))


class Pane(VerticalScroll, can_focus=False):
    pass


class InputLine(Input):
    def _on_paste(self, event: events.Paste) -> None:
        # Input itself would keep only the first line of a pasted stack trace.
        event.text = " ".join(printable(event.text).splitlines())


Leaving = Literal["leave", "stop"]


class LeaveDialog(ModalScreen[Leaving | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("l,L,enter", "dismiss('leave')"),
        ("s,S", "dismiss('stop')"),
        ("escape", "dismiss"),
    ]

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static("[b]The run is still active.[/]\n")
            yield Static("[b reverse] L [/]  Leave it running. It may spend up to its budget.")
            yield Static("[b reverse] S [/]  Stop it and leave. All work is saved.")
            yield Static("[b reverse]Esc[/]  Stay.")
