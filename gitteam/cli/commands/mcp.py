from typing import Annotated

import typer

from gitteam.cli.options import AgentOption, TeamOption
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM


def command(
    member: Annotated[
        str, typer.Option("--as", metavar="NAME", help="Its name on the board and in mail.")
    ] = "editor",
    agent: AgentOption = None,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Serve the board, mail, submit and review to your editor's agent, over MCP on stdio.

    Example: gitteam mcp --as editor
    """
    import asyncio

    from gitteam.agent.outside.mcp_server import serve, tool_server
    from gitteam.agent.tools.schema import definition
    from gitteam.api import Team
    from gitteam.cli.editor_tools import INSTRUCTIONS, EditorTools
    from gitteam.mailbox.message import RUN

    crew = Team(name=team, agent=agent)
    if member in (RUN, *crew.config.members):
        raise GitteamError(f"The team already has a `{member}`.", "Choose another name with --as.")
    crew.mailbox.join(member)
    editor = EditorTools(crew, member)
    definitions = [definition(tool) for tool in editor.tools()]
    asyncio.run(serve(tool_server(definitions, editor.answer, INSTRUCTIONS.format(member=member))))
