"""`gitteam ask`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gitteam.cli import options
from gitteam.cli.free_text import text_or_stdin
from gitteam.cli.output import show, show_json, warn
from gitteam.errors import ExitCode, GitteamError
from gitteam.events import Event, EventLog, Notice, ToolStarted
from gitteam.paths import DEFAULT_TEAM

if TYPE_CHECKING:
    from gitteam.agent.subagent_run import Report


def command(
    role: Annotated[str, typer.Argument(help="Any role that `gitteam agents` lists.")],
    prompt: Annotated[str, typer.Argument(help="The question or job; - reads stdin.")],
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Go on with an earlier answer's subagent.")
    ] = None,
    sandbox: options.SandboxOption = None,
    budget: options.BudgetOption = None,
    team: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Run one subagent on the last commit. Any changes go to a branch, not to your files.

    Example: gitteam ask explore "where are uploads validated?"
    """
    import asyncio

    from gitteam.api import Team

    crew, events = Team(name=team, sandbox=sandbox, budget_usd=budget), EventLog()
    if not (prompt := text_or_stdin(prompt)).strip():
        raise GitteamError("The prompt is empty.", f'Try: gitteam ask {role} "QUESTION"')
    from gitteam.agent.ask import ask

    with events.listening(_show_progress):
        asking = ask(
            role,
            prompt,
            resume,
            paths=crew.paths,
            config=crew.config,
            roles=crew.roles,
            events=events,
        )
        report = asyncio.run(asking)
    _show_report(report, as_json)
    raise typer.Exit(ExitCode.OK if report.finished else ExitCode.WORK_REMAINS)


def _show_progress(event: Event) -> None:
    if isinstance(event, ToolStarted):
        warn(f"{event.tool} {event.detail}")
    elif isinstance(event, Notice):
        warn(event.text)


def _show_report(report: "Report", as_json: bool) -> None:
    outcome, branch = report.outcome, report.id.branch if report.change else None
    if as_json:
        figures = ("ending", "text", "tokens", "tool_uses", "cost_usd")
        show_json(
            {"id": str(report.id), "branch": branch, "seconds": report.seconds}
            | {name: getattr(outcome, name) for name in figures}
        )
        return
    if report.finished:
        show(outcome.text)
    else:
        warn(f"It did not finish. {outcome.text}")
    if branch:
        warn(f"Its changes are on {branch}. To test, review and land them: gitteam submit {branch}")
    warn(f"[{report.figures}, ${outcome.cost_usd:.2f}]")
