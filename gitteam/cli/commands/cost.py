from gitteam.cli.decisions import LastOption
from gitteam.cli.options import JsonOption, TeamOption, team_paths
from gitteam.cli.output import show, show_json
from gitteam.paths import DEFAULT_TEAM


def command(
    last: LastOption = False, team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False
) -> None:
    """Split the spend by task, role, model and run, with the cache hit rate.

    Example: gitteam cost --last
    """
    from gitteam.ui.cost import Bill
    from gitteam.ui.log import read_log

    bill = Bill(read_log(team_paths(team).events, last=last))
    if as_json:
        show_json(bill.to_json())
    else:
        show(bill.to_text())
