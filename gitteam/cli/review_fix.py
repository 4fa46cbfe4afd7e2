"""Runs `gitteam review --fix`: shows the findings, asks, and follows the work."""

import asyncio
import sys

from typer import confirm

from gitteam.cli.output import warn
from gitteam.cli.running import run_with_view
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.review.output.text import headline
from gitteam.review.selection import Selection
from gitteam.review.settings import Overrides
from gitteam.team.patterns.fix import BranchFix, FixResult, has_findings
from gitteam.text import cost_text, one_line, plural


def review_and_fix(repo: Repo, selection: Selection, overrides: Overrides, yes: bool) -> FixResult:
    if not (yes or sys.stdin.isatty()):
        raise GitteamError("There is no terminal on which to ask.", "Pass --yes to fix unattended.")
    fix = BranchFix(repo, selection, overrides)
    review = run_with_view(fix.events, fix.review())
    if not has_findings(review):
        fix.check_edits(review)
        return asyncio.run(fix.mend(review))
    warn(f"{headline(review)}. {review.summary}")
    for finding in review.findings:
        warn(f"  {finding.severity}: {finding.place}: {one_line(finding.problem, 300)}")
    fix.check_edits(review)
    if not (yes or confirm(f"Have a teammate mend this, with commits on {fix.branch}?", err=True)):
        warn("Nothing was changed.")
        return fix.unchanged(review)
    result = run_with_view(fix.events, fix.mend(review))
    added = f"Added {plural(len(result.commits), 'commit')} to {fix.branch}"
    cost = cost_text(result.cost_usd, result.unpriced_tokens)
    warn(f"{added}, for {cost} in all. See `gitteam log --team {result.team}`.")
    if result.reason:
        warn(f"{result.reason}\nThe same command carries on.")
    return result


def fix_json(result: FixResult) -> dict[str, object]:
    return {name: value for name, value in vars(result).items() if name != "review"}
