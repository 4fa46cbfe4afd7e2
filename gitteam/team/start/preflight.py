"""The checks before any model is called. Each failure names its cause and its fix."""

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.gate.ci import CIRun, guess_note
from gitteam.git import refs
from gitteam.git.command import MINIMUM_VERSION
from gitteam.git.config import version
from gitteam.git.driver_commands import Kind
from gitteam.git.repo import Repo
from gitteam.workspace.environment.denials import explain_denial
from gitteam.workspace.environment.detect import output
from gitteam.workspace.files.filter_checks import check_filters


def check_git(repo: Repo) -> None:
    if (found := version(repo.git)) < MINIMUM_VERSION:
        raise GitteamError(
            f"git {'.'.join(map(str, found))} is too old.",
            f"Install git {'.'.join(map(str, MINIMUM_VERSION))} or newer.",
        )


def choose_target(repo: Repo, config: Config) -> str:
    target = config.target or repo.current_branch()
    if not target:
        raise GitteamError(
            "HEAD is detached, so there is no branch to land on.",
            "Switch to a branch, or name one with --target.",
        )
    if not refs.is_branch_name(repo.git, target) or target.startswith("gitteam/"):
        raise GitteamError(
            f"Changes cannot land on `{target}`.", "Name another branch with --target."
        )
    start_of(repo, target)
    return target


def tip_of_target(repo: Repo, config: Config) -> str:
    check_git(repo)
    return start_of(repo, choose_target(repo, config))


def check_drivers(repo: Repo, target: str) -> list[str]:
    """Raise if a git filter fails on the target's files, and return any warnings."""
    if all(driver.kind is Kind.GIT_EXTENSION for driver in repo.drivers):
        return []  # Many machines have Git LFS configured, and few projects use it.
    return check_filters(repo, start_of(repo, target))


def create_target(repo: Repo, target: str) -> None:
    if not repo.branch_tip(target):
        start = start_of(repo, target)
        refs.move_ref(repo.git, f"refs/heads/{target}", None, start, "gitteam: new target")


def start_of(repo: Repo, target: str) -> str:
    """Find the target's tip. A new target starts from origin's branch of that name, else main."""
    if tip := repo.branch_tip(target):
        return tip
    start = refs.commit_of(repo.git, f"refs/remotes/origin/{target}")
    start = start or repo.branch_tip(repo.default_branch() or repo.current_branch() or "")
    if not start or target == repo.current_branch():
        raise GitteamError(
            f"`{target}` has no commit yet, and no main branch to start from.",
            'Make the first commit: git add -A && git commit --allow-empty -m "Start"',
        )
    return start


def red_base(repo: Repo, config: Config, sandbox: str, target: str, run: CIRun) -> GitteamError:
    """Make the error for CI that fails on the target. Blame the project only as a last resort."""
    key, guess = run.stage, guess_note(config, run)
    denial = explain_denial(run.output, config=config, root=repo.root, sandbox=sandbox, stage=key)
    shell = "`gitteam shell` opens the sandbox that it ran in."
    if denial:
        cause, fix = f"`{target}` fails in the sandbox", denial
    elif guess and (key == "setup" or not output.shows_failing_tests(run.output)):
        cause, fix = f"The detected command does not work on `{target}`", shell
    else:
        cause = f"`{target}` is red before any change"
        fix = f"Fix it or correct the command; {shell} If fixing it is the job, pass --fix-ci."
    return GitteamError(
        f"{cause}. {run.report}\n\nThe log is {run.log}{not_run(config)}", fix + guess
    )


def not_run(config: Config) -> str:
    """List the project's steps that the gate leaves out, to follow another line of text."""
    steps = config.detected.left_out if config.detected else ()
    return "".join(f"\nNot run: {step}" for step in steps)
