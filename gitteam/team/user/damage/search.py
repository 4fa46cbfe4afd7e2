"""Runs every search for damage, and the repairs."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from gitteam.board.board import Board
from gitteam.errors import Damaged, GitteamError
from gitteam.paths import TeamPaths
from gitteam.team.state.run_info import only_run
from gitteam.team.user.damage import board, conversations, files, repository, work
from gitteam.team.user.damage.finding import Backup, DamageFinding

# Each may need what those before it repair.
_SEARCHES: tuple[Callable[[TeamPaths], Iterator[DamageFinding]], ...] = (
    repository.stale_locks,
    repository.corrupt_objects,
    repository.broken_spare_refs,
    repository.cut_short_landings,
    board.damaged_key,
    board.damaged_branch,
    board.lost_key,
    work.damaged_branches,
    work.damaged_submissions,
    work.damaged_workspaces,
    files.damaged_settings,
    files.damaged_mail,
    files.damaged_logs,
    files.missing_spending,
    conversations.damaged_transcripts,
    conversations.lost_transcripts,
    conversations.damaged_sessions,
    files.damaged_results,
)


@dataclass(frozen=True)
class Repair:
    problem: str
    ok: bool
    result: str


def check_for_damage(paths: TeamPaths) -> None:
    problems: list[str] = []
    for search in _SEARCHES:
        with suppress(Damaged):  # An earlier search has found what stops this one.
            problems.extend(finding.problem for finding in search(paths))
    if problems:
        raise Damaged("\n".join(problems))


def repair_damage(paths: TeamPaths) -> tuple[list[Repair], Backup]:
    """Repair all that can be. A repair that fails stops no other."""
    repairs, backup = [], Backup(paths)
    with only_run(paths):
        for search in _SEARCHES:
            try:
                repairs += [_attempt(finding, backup) for finding in list(search(paths))]
            except Damaged as error:
                advice = "Check the repository with `git fsck`."
                repairs.append(Repair(error.problem, False, advice))
            except (GitteamError, OSError) as error:
                repairs.append(Repair("A search for damage failed.", False, str(error)))
    with suppress(Damaged):  # A repair above has failed, and says so.
        advice = "Only you can tell what was meant: `gitteam task edit ID` repairs a task."
        repairs += [Repair(problem, False, advice) for problem in Board(paths).problems]
    return repairs, backup


def _attempt(finding: DamageFinding, backup: Backup) -> Repair:
    try:
        return Repair(finding.problem, True, finding.repair(backup))
    except (GitteamError, OSError) as error:
        return Repair(finding.problem, False, str(error))
