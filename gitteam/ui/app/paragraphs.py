"""Defines the paragraphs that the app's pages are made of."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gitteam import events as ev
from gitteam.agent.transcript import Step
from gitteam.text import one_line, plural, printable
from gitteam.ui.formatting import clock

RECENT = 200  # A page shows only this many of the latest events or steps.
_EDITS = {"old_string": ("-", "red"), "new_string": ("+", "green"), "content": ("+", "green")}


@dataclass(frozen=True)
class Paragraph:
    """Shows text to the right of a label. Markup and terminal controls are shown as plain text."""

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


GAP = Paragraph()


def section(heading: str, text: str, style: str = "bold") -> list[Paragraph]:
    return [Paragraph(heading, style), Paragraph(text, label="  "), GAP] if text.strip() else []


def fields(values: Mapping[str, str | None]) -> list[Paragraph]:
    width = max(map(len, values), default=0) + 2
    return [Paragraph(text, label=name.ljust(width)) for name, text in values.items() if text]


def timed(event: ev.Event, text: str, style: str) -> Paragraph:
    return Paragraph(text, style, label=f"{clock(event.time)} ")


def transcript(steps: Sequence[Step]) -> Iterator[Paragraph]:
    if earlier := len(steps[:-RECENT]):
        yield Paragraph(f"… {plural(earlier, 'earlier step')}", "dim")
    for step in steps[-RECENT:]:
        match step.kind:
            case "call":
                yield from _tool_call(step.text)
            case "result":
                yield Paragraph(_first_lines(step.text, 3), "dim", label="  ")
            case "error" | "end":
                yield Paragraph(_first_lines(step.text, 8), "red", label="✗ ", label_style="red")
            case "said":
                yield from (Paragraph(step.text, label="● ", label_style=""), GAP)
            case _:
                yield from (Paragraph(_first_lines(step.text, 12), "italic", label="> "), GAP)


def _tool_call(call: str) -> Iterator[Paragraph]:
    tool, brace, rest = call.partition(" {")
    try:
        arguments = json.loads(brace + rest)
    except ValueError:  # An outside agent may name its tools anything.
        tool, arguments = call, {}
    subject = arguments.get("file_path") or ", ".join(map(str, arguments.values()))
    yield Paragraph(one_line(f"{tool} {subject}", 240), "cyan", label="» ", label_style="cyan")
    for name, (sign, colour) in _EDITS.items():
        for line in _first_lines(str(arguments.get(name, "")), 6).splitlines():
            yield Paragraph(f"{sign} {line}", colour, label="  ")


def _first_lines(text: str, count: int) -> str:
    lines = text.strip("\n").splitlines()
    shown = [f"{line[:300]}…" if len(line) > 300 else line for line in lines[:count]]
    if more := len(lines) - len(shown):
        shown.append(f"… {plural(more, 'more line')}")
    return "\n".join(shown)
