"""`gitteam review`."""

import os
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from gitteam.cli.options import AgentOption, BudgetOption, JsonOption, ModelOption
from gitteam.cli.output import show, show_json, warn
from gitteam.errors import ExitCode, GitteamError
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo

if TYPE_CHECKING:
    from gitteam.events import Event
    from gitteam.review.base import Review


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    sarif = "sarif"


def command(
    what: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[BRANCH | A..B] [PATH]...",
            help="A branch or range in place of the checkout, and paths to keep to.",
            show_default=False,
        ),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Compare with this, not the default branch.")
    ] = None,
    staged: Annotated[bool, typer.Option("--staged", help="Only what is staged.")] = False,
    pr: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="A pull request. Nothing is posted.")
    ] = None,
    pushed: Annotated[
        bool, typer.Option("--pushed", help="What is being pushed; for the pre-push hook.")
    ] = False,
    lens: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="A panel: security, performance, tests, readability or any roles."
        ),
    ] = None,
    output: Annotated[Format, typer.Option("--format", help="How to print it.")] = Format.text,
    as_json: JsonOption = False,
    model: ModelOption = None,
    agent: AgentOption = None,
    budget: BudgetOption = None,
) -> None:
    """Review this branch against its merge base, tracked edits included.

    Example: gitteam review --lens security,tests
    """
    import asyncio

    from gitteam.events import EventLog
    from gitteam.review.selection import Selection
    from gitteam.review.standalone import Overrides, review_checkout

    repo = Repo.discover()
    revisions, paths = _revisions_and_paths(repo, what or [])
    if sum(map(bool, (revisions, staged, pr, pushed))) > 1 or (pr and base):
        raise GitteamError(
            "These options name different changes.",
            "Give one of a branch or range, --staged, --pushed and --pr. --pr has its own base.",
        )
    lenses = [name.strip() for names in lens or () for name in names.split(",") if name.strip()]
    settings = {
        "lenses": lenses or None,
        "review_model": model,
        "agent": agent,
        "budget_usd": budget,
    }
    events = EventLog()
    if pr:
        from gitteam.github.pull_request import review_pull

        reviewing = review_pull(repo, pr, paths, events, settings)
    else:
        chosen = Selection(
            base=base, revisions=revisions, staged=staged, paths=paths, pushed=pushed
        )
        reviewing = review_checkout(repo, chosen, Overrides(settings), events)
    with events.listening(_show_progress):
        review = asyncio.run(reviewing)
    _print(review, Format.json if as_json else output)
    if review.verdict != "SHIP" and not review.empty:
        raise typer.Exit(ExitCode.WORK_REMAINS if review.verdict else ExitCode.NO_VERDICT)


def _revisions_and_paths(repo: Repo, words: list[str]) -> tuple[str | None, tuple[str, ...]]:
    first = words[0] if words and not os.path.lexists(words[0]) else ""
    is_range = ".." in first and not first.startswith("../")
    revisions = first if is_range or (first and commit_of(repo.git, first)) else None
    paths = []
    for word in words[bool(revisions) :]:
        folder, name = os.path.split(os.path.abspath(word))
        paths.append(os.path.relpath(os.path.join(os.path.realpath(folder), name), repo.root))
        if paths[-1].partition("/")[0] == "..":
            raise GitteamError(f"{word} is outside the repository.", f"Stay under {repo.root}.")
    return revisions, tuple(paths)


def _show_progress(event: "Event") -> None:
    from gitteam.events import Notice, ToolStarted
    from gitteam.text import one_line

    if isinstance(event, Notice):
        warn(event.text)
    elif isinstance(event, ToolStarted) and os.isatty(2):
        warn(one_line(f"{event.member}: {event.tool} {event.detail}"))


def _print(review: "Review", output: Format) -> None:
    from gitteam.review.output.markdown import review_markdown
    from gitteam.review.output.sarif import to_sarif
    from gitteam.review.output.text import terminal_text, to_json

    match output:
        case Format.text:
            show(terminal_text(review))
        case Format.json:
            show_json(to_json(review))
        case Format.markdown:
            show(review_markdown(review))
        case Format.sarif:
            show_json(to_sarif(review))
