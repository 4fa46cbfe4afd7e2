"""Speaking to the Actions runner, which obeys commands that it finds in a job's log."""

import os
from pathlib import Path
from typing import Literal

from gitteam.text import printable

LONGEST_SUMMARY = 1_000_000


def annotate(level: Literal["notice", "warning", "error"], text: str) -> None:
    """The only way that text reaches the log: as the data of one command, on one line."""
    data = printable(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "## [")
    print(f"::{level}::{data}", flush=True)


def set_outputs(outputs: dict[str, object]) -> None:
    """For values that gitteam made itself, which have no line break."""
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))


def write_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", f"{markdown}\n")


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)
