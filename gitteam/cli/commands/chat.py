import sys
from typing import Annotated

import typer

from gitteam.cli import options
from gitteam.cli.output import show, warn


def command(
    topic: Annotated[str, typer.Argument(help="Your opening message.")],
    roles: Annotated[
        str, typer.Option(metavar="A,B", help="Who takes part.")
    ] = "plan,coder,tester",
    rounds: Annotated[int, typer.Option(min=1, help="The most rounds.")] = 10,
    budget: options.BudgetOption = None,
    model: options.ModelOption = None,
    sandbox: options.SandboxOption = None,
    team: options.TeamOption = "chat",
) -> None:
    """Talk with several roles on one thread. An empty line lets them go on; Ctrl-D ends it.

    Example: gitteam chat "should exports stream?" --roles plan,security-reviewer
    """
    import asyncio
    import threading

    from gitteam.api import Team
    from gitteam.config import USER
    from gitteam.events import Event, MailSent, Notice, RunFinished
    from gitteam.ui.formatting import dollars

    def hear(event: Event) -> None:
        if isinstance(event, MailSent) and event.recipient == USER:
            show(f"{event.member}: {event.text}\n")
        elif isinstance(event, Notice):
            warn(event.text)
        elif isinstance(event, RunFinished):
            warn(f"Cost: {dollars(event.cost_usd)}")

    async def person() -> str | None:
        if sys.stdin.isatty():
            print("you: ", end="", file=sys.stderr, flush=True)
        loop = asyncio.get_running_loop()
        line: asyncio.Future[str] = loop.create_future()

        def read() -> None:
            loop.call_soon_threadsafe(line.set_result, sys.stdin.readline())

        # Not the loop's executor, which would make Ctrl-C wait for the next line.
        threading.Thread(target=read, daemon=True).start()
        return await line or None

    crew = Team(name=team, budget_usd=budget, model=model, sandbox=sandbox)
    with crew.events.listening(hear):
        asyncio.run(crew.chat(topic, roles.replace(",", " ").split(), person, rounds))
