"""Reads a commit's CI results. GitHub keeps them in two lists: check runs and statuses."""

import re
from contextlib import suppress
from typing import Any

from gitteam.gate.landers.forge import CheckState, PullCheck
from gitteam.github.client import GitHub, GitHubError

_STATES: dict[str | None, CheckState] = {
    None: "running",
    "pending": "running",
    "failure": "failed",
    "error": "failed",
    "timed_out": "failed",
}
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)


def list_checks(github: GitHub, commit: str, unreadable: set[str]) -> list[PullCheck]:
    """List what the token may read, and add the name of any other list to `unreadable`."""
    checks: list[PullCheck] = []
    for name, read in (("check runs", _check_runs), ("commit statuses", _statuses)):
        try:
            checks += read(github, commit)
        except GitHubError as error:
            if not error.is_refusal:
                raise
            unreadable.add(name)
    return checks


def read_log(github: GitHub, check: PullCheck) -> str:
    """Return a job's log up to its last error, or else what the check itself reports."""
    if check.id is None:
        return check.summary
    with suppress(GitHubError):  # Only a job of GitHub Actions has a log, and logs expire.
        log = _TIMESTAMP.sub("", github.get_text(f"actions/jobs/{check.id}/logs"))
        before, error, after = log.rpartition("##[error]")
        failure = before + error + after.partition("\n")[0] if error else log
        return f"{failure}\n{check.summary}"
    lines = [check.summary]
    with suppress(GitHubError):
        for each in github.get(f"check-runs/{check.id}/annotations"):
            lines.append(f"{each['path']}:{each['start_line']}: {each['message']}")
    return "\n".join(lines)


def _check_runs(github: GitHub, commit: str) -> list[PullCheck]:
    runs = github.items(f"commits/{commit}/check-runs", inside="check_runs")
    latest = {_job_of(run): run for run in sorted(runs, key=lambda run: run["id"])}
    checks = []
    for run in latest.values():
        output = map((run.get("output") or {}).get, ("title", "summary", "text"))
        state = _STATES.get(run.get("conclusion"), "other")
        checks.append(
            PullCheck(run["name"], commit, state, "\n".join(filter(None, output)), run["id"])
        )
    return checks


def _job_of(run: dict[str, Any]) -> tuple[str, int | None]:
    """Two workflows may each have a job of one name, and a job may be run again."""
    return run["name"], (run.get("check_suite") or {}).get("id")


def _statuses(github: GitHub, commit: str) -> list[PullCheck]:
    checks = []
    for status in github.items(f"commits/{commit}/status", inside="statuses"):
        summary = "\n".join(filter(None, map(status.get, ("description", "target_url"))))
        state = _STATES.get(status["state"], "other")
        checks.append(PullCheck(status["context"], commit, state, summary))
    return checks
