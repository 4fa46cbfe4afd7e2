"""The options that give `run` and `plan` their goal."""

from pathlib import Path
from typing import Annotated

from gitteam.cli.free_text import read_text
from gitteam.cli.options import option
from gitteam.errors import GitteamError

GoalFileOption = Annotated[
    Path | None, option("FILE", "Read the goal from this file; - reads stdin.", "--goal-file")
]
IssueOption = Annotated[
    int | None, option("N", "Take the goal from this GitHub issue and its comments.", "--issue")
]
AttachOption = Annotated[
    list[Path] | None,
    option("FILE", "A picture, PDF or text file that goes with the goal. Repeatable.", "--attach"),
]


def goal_text(goal: str | None, goal_file: Path | None) -> str | None:
    if goal_file is None:
        return goal
    if goal is not None:
        raise GitteamError("There is a goal and a --goal-file.", "Give only one of them.")
    text = read_text(goal_file)
    source = "stdin" if str(goal_file) == "-" else goal_file
    if "\0" in text:
        raise GitteamError(f"The goal in {source} is not UTF-8 text.", "Save it as UTF-8.")
    if not text.strip():
        raise GitteamError(f"The goal in {source} is empty.", "Say what is to be done.")
    return text
