"""`gitteam sync`."""

from typing import Annotated

import typer

from gitteam.cli.options import JsonOption, TeamOption, team_paths
from gitteam.cli.output import show, show_json, warn
from gitteam.paths import DEFAULT_TEAM
from gitteam.text import plural


def command(
    remote: Annotated[
        str | None,
        typer.Argument(help="The git remote. Default: the last one, else `remote` of the config."),
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop sharing from this clone.")] = False,
    as_json: JsonOption = False,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Share the board through a git remote. From then on a claim needs the remote's consent.

    Example: gitteam sync origin
    """
    from gitteam.board.board import Board
    from gitteam.config import load_config

    board = Board(team_paths(team))
    if off:
        board.stop_sharing()
        show("This clone no longer shares its board. The remote keeps its copy.")
        return
    config, first = load_config(board.paths.repo.root), board.shared_with is None
    remote = remote or board.shared_with or config.remote
    exchange = board.sync(remote)
    waiting = [t.id for t in board.tasks().values() if t.status == "pending" and not t.approved]
    received, sent = len(exchange.received), len(exchange.sent)
    if as_json:
        counts = {"received": received, "sent": sent}
        show_json({"remote": remote, **counts, "remarks": exchange.remarks, "unapproved": waiting})
    else:
        show(f"Synced with {remote}: {plural(received, 'file')} received, {sent} sent.")
    for text in (*exchange.remarks, *board.problems):
        warn(f"warning: {text}")
    if waiting:
        warn(f"`gitteam run` will ask you to approve {plural(len(waiting), 'task')}.")
    if first and config.land == "local":
        warn('Only the board is shared. To share what lands too, set land = "push" or "pr".')
