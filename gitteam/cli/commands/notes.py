"""The `gitteam notes` commands, which read and write the notes that the whole team shares."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from gitteam.board.board import Board
from gitteam.cli.free_text import FreeTextCommand, text_or_stdin
from gitteam.cli.options import JsonOption, TeamOption, team_paths
from gitteam.cli.output import show, show_json, warn
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM
from gitteam.text import did_you_mean, one_line

app = Typer()

NameArgument = Annotated[str, Argument(help="The note's name, such as decisions.")]


@app.callback(invoke_without_command=True)
def _notes(context: Context, as_json: JsonOption = False, team: TeamOption = DEFAULT_TEAM) -> None:
    """Read and write the notes that every teammate can see. By default, lists them.

    Example: gitteam notes show decisions
    """
    if context.invoked_subcommand is None:
        list_notes(as_json, team)
    elif context.get_parameter_source("team").name == "COMMANDLINE":  # type: ignore[union-attr]
        raise GitteamError(f"`--team` goes after `{context.invoked_subcommand}`.")


@app.command("list")
def list_notes(as_json: JsonOption = False, team: TeamOption = DEFAULT_TEAM) -> None:
    """List the notes, each with the start of its text.

    Example: gitteam notes list --json
    """
    notes = Board(team_paths(team)).notes()
    if as_json:
        show_json([{"name": name, "text": text} for name, text in notes.items()])
    elif notes:
        width = max(map(len, notes))
        show("\n".join(f"{name:{width}}  {one_line(text, 70)}" for name, text in notes.items()))
    else:
        warn('No notes. Write one: gitteam notes write NAME "TEXT"')


@app.command("show")
def show_note(name: NameArgument, team: TeamOption = DEFAULT_TEAM) -> None:
    """Print one note.

    Example: gitteam notes show decisions
    """
    notes = Board(team_paths(team)).notes()
    if (text := notes.get(name.removesuffix(".md"))) is None:
        raise GitteamError(
            f"There is no note `{name}`.", did_you_mean(name, notes) + "`gitteam notes` lists them."
        )
    show(text.rstrip())


@app.command(cls=FreeTextCommand)
def write(
    name: NameArgument,
    text: Annotated[str, Argument(help="The text; - reads stdin.")],
    append: Annotated[bool, Option("--append", help="Add to the end of the note.")] = False,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Write a note. Its earlier text stays in the board's history.

    Example: gitteam notes write decisions "Timestamps are UTC." --append
    """
    Board(team_paths(team)).write_note(name, text_or_stdin(text), by="user", append=append)
    show(f"Saved {name}.")
