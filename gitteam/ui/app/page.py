"""What the right-hand pane shows, and the pieces that its pages are made of."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gitteam import events as ev
from gitteam.agent.transcript import Step
from gitteam.text import one_line, plural, printable
from gitteam.ui.formatting import clock, sentence
from gitteam.ui.lines import STYLES

MOST_ENTRIES = 200
_EDITS = {"old_string": ("-", "red"), "new_string": ("+", "green"), "content": ("+", "green")}


class SelectedRow(NamedTuple):
    kind: Literal["home", "plan", "member", "task"]
    name: str = ""


HOME = SelectedRow("home")
PLAN = SelectedRow("plan")
TABS = {
    "home": ("Chat", "Activity", "Mail", "Help"),
    "plan": ("Plan",),
    "member": ("Transcript",),
    "task": ("Task", "Diff", "Review", "CI", "Transcript"),
}


@dataclass(frozen=True)
class Paragraph:
    """A paragraph that hangs from its label. It is never markup and holds no terminal control."""

    text: str = ""
    style: str = ""
    label: str = ""
    label_style: str = "dim"

    def __rich__(self) -> Table | Padding | Text:
        text = Text(printable(self.text), self.style, tab_size=4)
        if not self.label.strip():
            return Padding(text, (0, 0, 0, len(self.label))) if self.label else text
        grid = Table.grid()
        grid.add_column(no_wrap=True)
        grid.add_column(overflow="fold")
        grid.add_row(Text(printable(self.label), self.label_style), text)
        return grid


@dataclass(frozen=True)
class Page:
    title: str
    blocks: Sequence[Paragraph]
    follows: bool = False
    """It grows at its end, and the pane stays there."""


GAP = Paragraph()


def section(heading: str, text: str, style: str = "bold") -> list[Paragraph]:
    return [Paragraph(heading, style), Paragraph(text, label="  "), GAP] if text.strip() else []


def facts(values: dict[str, str | None]) -> list[Paragraph]:
    width = max(map(len, values), default=0) + 2
    return [Paragraph(text, label=name.ljust(width)) for name, text in values.items() if text]


def event_block(event: ev.Event) -> Paragraph:
    text, tone = sentence(event, limit=400)
    return Paragraph(text, STYLES[tone], label=f"{clock(event.time)} ")


def transcript_blocks(steps: Sequence[Step]) -> Iterator[Paragraph]:
    if earlier := len(steps[:-MOST_ENTRIES]):
        yield Paragraph(f"… {plural(earlier, 'earlier step')}", "dim")
    for step in steps[-MOST_ENTRIES:]:
        match step.kind:
            case "call":
                yield from _call_blocks(step.text)
            case "result":
                yield Paragraph(_opening(step.text, 3), "dim", label="  ")
            case "error" | "end":
                yield Paragraph(_opening(step.text, 8), "red", label="✗ ", label_style="red")
            case "said":
                yield from (Paragraph(step.text, label="● ", label_style=""), GAP)
            case _:
                yield from (Paragraph(_opening(step.text, 12), "italic", label="> "), GAP)


def _call_blocks(call: str) -> Iterator[Paragraph]:
    tool, brace, rest = call.partition(" {")
    try:
        arguments = json.loads(brace + rest)
    except ValueError:  # An outside agent may name its tools anything.
        tool, arguments = call, {}
    subject = arguments.get("file_path") or ", ".join(map(str, arguments.values()))
    yield Paragraph(one_line(f"{tool} {subject}", 240), "cyan", label="» ", label_style="cyan")
    for name, (sign, colour) in _EDITS.items():
        for line in _opening(str(arguments.get(name, "")), 6).splitlines():
            yield Paragraph(f"{sign} {line}", colour, label="  ")


def _opening(text: str, lines: int) -> str:
    every = text.strip("\n").splitlines()
    shown = [line[:300] + "…" * (len(line) > 300) for line in every[:lines]]
    more = len(every) - len(shown)
    return "\n".join([*shown, f"… {plural(more, 'more line')}"] if more else shown)
