"""The commands that review, land or revert a change outside a run, and check what has landed."""

import os
from dataclasses import asdict
from typing import Annotated, Literal

from typer import Argument, Context, Exit, Option

from gitteam.api import Team
from gitteam.board.task import Task
from gitteam.cli import options
from gitteam.cli.options import option
from gitteam.cli.output import show, show_json, show_json_or_text, warn
from gitteam.cli.running import open_team, run_with_listener, run_with_view
from gitteam.errors import ExitCode, GitteamError
from gitteam.events import Event, EventLog, ToolStarted
from gitteam.gate.base import GateOutcome, Held, Landed
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo
from gitteam.paths import DEFAULT_TEAM
from gitteam.review.base import Review
from gitteam.review.output.markdown import review_markdown
from gitteam.review.output.sarif import to_sarif
from gitteam.review.output.text import terminal_text, to_json
from gitteam.team.user.verify import verify as verify_commits
from gitteam.text import one_line, plural

Format = Literal["text", "json", "markdown", "sarif"]


def review(
    arguments: Annotated[
        list[str] | None,
        Argument(
            metavar="[BRANCH | A..B] [PATH]...",
            help="A branch or range to review instead, and paths to limit the review to.",
        ),
    ] = None,
    base: Annotated[str | None, option("REF", "Compare with this, not the default branch.")] = None,
    staged: Annotated[bool, Option("--staged", help="Review only what is staged.")] = False,
    pr: Annotated[
        int | None, Option(metavar="N", min=1, help="Review a pull request. Nothing is posted.")
    ] = None,
    pushed: Annotated[bool, Option("--pushed", help="Review a push (pre-push hook).")] = False,
    lens: Annotated[
        list[str] | None,
        option("A,B", "A panel: security, performance, tests, readability or any role."),
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Read it all again, not just what changed.")
    ] = False,
    dismiss: Annotated[list[str] | None, option("ID", "Set a finding aside.")] = None,
    restore: Annotated[list[str] | None, option("ID", "Take a dismissal back.")] = None,
    answer: Annotated[
        list[str] | None, option("ID=TEXT", "Dispute a finding. The reviewer weighs the text.")
    ] = None,
    fix: Annotated[bool, Option("--fix", help="Have a teammate mend the findings.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="With --fix, do not ask first.")] = False,
    ci: Annotated[str | None, option("COMMAND", "With --fix, the command that must pass.")] = None,
    sandbox: options.SandboxOption = None,
    output: Annotated[Format, Option("--format", help="The output format.")] = "text",
    as_json: options.JsonOption = False,
    model: options.ModelOption = None,
    agent: options.AgentOption = None,
    budget: options.BudgetOption = None,
) -> None:
    """Review this branch against its merge base, with uncommitted edits to tracked files.

    Example: gitteam review --lens security,tests
    """
    from gitteam.github.linked_issues import issue_finder
    from gitteam.review.memory.local import ReviewFeedback
    from gitteam.review.selection import Selection
    from gitteam.review.standalone import Overrides, review_checkout

    repo, events = Repo.discover(), EventLog()
    revisions = None
    if arguments and _is_revision(repo, arguments[0]):
        revisions, *arguments = arguments
    paths = tuple(_path_from_root(repo, argument) for argument in arguments or ())
    sources = [source for source in (revisions, staged, pr, pushed) if source]
    if len(sources) > 1 or (pr and base):
        raise GitteamError(
            "These options name different changes.",
            "Give one of a branch or range, --staged, --pushed and --pr. --pr has its own base.",
        )
    lenses = [name.strip() for name in ",".join(lens or ()).split(",") if name.strip()] or None
    settings = {"lenses": lenses, "review_model": model, "agent": agent, "budget_usd": budget}
    feedback = ReviewFeedback(
        dismiss=dismiss or (), restore=restore or (), answers=answer or (), full=full
    )
    settings |= {"ci": ci, "sandbox": sandbox}
    what = Selection(base=base, revisions=revisions, staged=staged, paths=paths, pushed=pushed)
    overrides = Overrides(settings, find_issues=issue_finder(repo))
    output = "json" if as_json else output
    if fix:
        from gitteam.cli.review_fix import fix_json, review_and_fix

        if staged or pushed or pr or full or dismiss or restore or answer:
            raise GitteamError(
                "--fix does not go with --staged, --pushed, --pr, --full, --dismiss, --restore "
                "or --answer.",
                "It mends the commits of a local branch. Run it on its own.",
            )
        fixed = review_and_fix(repo, what, overrides, yes)
        _show_review(fixed.review, output, fix=fix_json(fixed))
        raise Exit(fixed.exit_code)
    if pr:
        from gitteam.github.reviews.pull_review import review_pull

        work = review_pull(repo, pr, paths, events, settings, feedback)
    else:
        work = review_checkout(repo, what, overrides, events, feedback)
    result = run_with_listener(events, work, _print_tool_call)
    _show_review(result, output)
    if result.verdict != "SHIP" and not result.empty:
        raise Exit(ExitCode.WORK_REMAINS if result.verdict else ExitCode.NO_VERDICT)


def _show_review(result: Review, output: Format, **more_json: object) -> None:
    match output:
        case "text":
            show(terminal_text(result))
        case "json":
            show_json(to_json(result) | more_json)
        case "markdown":
            show(review_markdown(result))
        case "sarif":
            show_json(to_sarif(result))


def _is_revision(repo: Repo, argument: str) -> bool:
    if not argument or os.path.lexists(argument):
        return False
    is_range = ".." in argument and not argument.startswith("../")
    return is_range or commit_of(repo.git, argument) is not None


def _path_from_root(repo: Repo, argument: str) -> str:
    # Only the folder is resolved, because the file itself may be a tracked symlink.
    folder, name = os.path.split(os.path.abspath(argument))
    path = os.path.relpath(os.path.join(os.path.realpath(folder), name), repo.root)
    if path.partition("/")[0] == "..":
        raise GitteamError(f"{argument} is outside the repository.", f"Stay under {repo.root}.")
    return path


def _print_tool_call(event: Event) -> None:
    if isinstance(event, ToolStarted) and os.isatty(2):
        warn(one_line(f"{event.member}: {event.tool} {event.detail}"))


def submit(
    context: Context,
    branch: Annotated[str | None, Argument(help="By default, the one checked out.")] = None,
    target: options.TargetOption = None,
    land: options.LandOption = None,
    ci: options.CIOption = None,
    sandbox: options.SandboxOption = None,
    agent: options.AgentOption = None,
    budget_usd: options.BudgetOption = None,
    team_name: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Send a branch, or a task's worktree, through CI and review, and land it.

    Example: gitteam submit my-feature
    """
    team = open_team(context)
    task, outcome = run_with_view(team.events, team.submit(branch))
    show_outcome_and_exit(task, outcome, as_json)


def revert(
    task_id: Annotated[str, Argument(metavar="ID", help="A task that has landed.")],
    target: options.TargetOption = None,
    ci: options.CIOption = None,
    sandbox: options.SandboxOption = None,
    team_name: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Undo a landed task with a new commit, which goes through the gate.

    Example: gitteam revert csv-export
    """
    team = Team(name=team_name, target=target, ci=ci, sandbox=sandbox)
    task, outcome = run_with_view(team.events, team.revert(task_id))
    show_outcome_and_exit(task, outcome, as_json)


def show_outcome_and_exit(task: Task, outcome: GateOutcome, as_json: bool) -> None:
    if isinstance(outcome, Landed):
        commit, place = outcome.landing.commit, task.describe_landing(outcome.landing.target)
        text = message = f"{place} as {task.landed_as(commit[:12])}."
    else:
        commit, text = None, outcome.text
        message = f"Not landed. {text}"
    if isinstance(outcome, Held) and outcome.cause == "approval":
        message = f"{text}\nRun `gitteam approve {task.id}`, then this command again."
    elif isinstance(outcome, Held) and outcome.cause == "moving":
        message += "\nThen run this command again."
    name = type(outcome).__name__.lower()
    record = {"task": task.id, "outcome": name, "commit": commit, "text": text}
    show_json_or_text(as_json, record, message)
    raise Exit(ExitCode.OK if isinstance(outcome, Landed) else ExitCode.WORK_REMAINS)


def verify(
    revisions: Annotated[str, Argument(metavar="[RANGE]", help="The commits to check.")] = "HEAD",
    as_json: options.JsonOption = False,
) -> None:
    """Show the tested tree, CI command and verdict of each commit that gitteam landed.

    Example: gitteam verify v1.0..main
    """
    results = verify_commits(Repo.discover(), revisions)
    lines = []
    for result in results:
        lines.append(f"{result.commit[:12]}  {result.task_id}  {one_line(result.subject)}")
        if proof := result.landing:
            ci = f"`{one_line(proof.ci_command)}` {proof.ci_outcome}"
            tested = f"tree {proof.tree[:12]}"
            if proof.batch_commit:
                last = f"tree {proof.batch_tree[:12]} of commit {proof.batch_commit[:12]}"
                tested = f"tested only as part of a batch, in {last}"
            lines.append(f"  {tested}, {ci}, {proof.verdict}")
            if proof.merged_files:
                files = one_line(", ".join(proof.merged_files), 500)
                lines.append(f"  gitteam resolved a conflict, and the reviewer confirmed: {files}")
            lines += (f"    {one_line(command, 1000)}" for command in proof.review_commands)
        if result.mismatch:
            lines.append(f"  MISMATCH: {result.mismatch}")
    failed = len([result for result in results if result.mismatch])
    lines.append(f"{plural(len(results), 'landed task')} checked, {failed} without matching proof.")
    show_json_or_text(as_json, [asdict(result) for result in results], "\n".join(lines))
    raise Exit(ExitCode.WORK_REMAINS if failed else ExitCode.OK)
