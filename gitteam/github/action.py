"""The GitHub Action: review what the event names, and report it. action.yml runs this module."""

import asyncio
import base64
import json
import os
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gitteam.errors import ExitCode, GitteamError
from gitteam.events import Event, EventLog, Notice
from gitteam.git.command import Git
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo
from gitteam.github import runner
from gitteam.github.client import GitHub, GitHubError
from gitteam.github.comments import Comments
from gitteam.github.pull_request import base_tip, described, fetch, fetch_change
from gitteam.github.trigger import Declined, Subject, subject_of
from gitteam.review.base import VERDICTS, Review, ReviewRequest
from gitteam.review.diff import read_changes
from gitteam.review.output.markdown import review_blocks, within
from gitteam.review.output.text import headline, to_json
from gitteam.review.scratch import scratch_view
from gitteam.review.standalone import Overrides, review_change
from gitteam.storage import write_json
from gitteam.text import one_line

STATUS = "gitteam/review"


def main() -> int:
    try:
        return _run()
    except Declined as declined:
        runner.annotate("notice", str(declined))
        runner.write_summary(str(declined))
        return ExitCode.OK
    except GitteamError as error:
        runner.annotate("error", str(error))
        return error.exit_code
    except Exception:
        # Left to Python, a traceback would print the author's text where the runner obeys it.
        runner.annotate("error", traceback.format_exc())
        return ExitCode.NO_VERDICT


def _run() -> int:
    env = os.environ
    github = GitHub(env["GITHUB_API_URL"], env["GITHUB_REPOSITORY"], env["GITHUB_TOKEN"])
    event = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
    job = _Job(github, subject_of(env["GITHUB_EVENT_NAME"], event, github))
    # First, so that a token which cannot report is found before any money is spent.
    job.set_status("pending", "Reviewing")
    try:
        return job.run()
    except BaseException:
        with suppress(GitHubError):
            job.set_status("error", "The review did not finish")
        raise


@dataclass(frozen=True)
class _Job:
    github: GitHub
    subject: Subject

    def run(self) -> int:
        passing, settings, pull = _passing_verdicts(), _settings(), self.subject.pull
        repo = _checkout()
        comments = Comments(self.github, pull["number"]) if pull else None
        tip, request = self._fetch(repo, comments.earlier if comments else None)
        events = EventLog()
        with scratch_view(repo) as view, events.listening(_log):
            review = asyncio.run(
                review_change(view, request, Overrides(settings), events, trusted=tip)
            )
        _report(review)
        if comments and self._is_still_the_head(comments.number):
            comments.publish(review, read_changes(repo, request.base, request.head))
        if not (review.verdict or review.empty):
            self.set_status("error", headline(review))
            runner.annotate("error", f"No verdict. {review.summary}")
            return ExitCode.NO_VERDICT
        passed = review.empty or review.verdict in passing
        self.set_status("success" if passed else "failure", headline(review))
        runner.annotate("notice" if passed else "warning", headline(review))
        return ExitCode.OK

    def set_status(self, state: str, description: str) -> None:
        env = os.environ
        run = f"{env['GITHUB_SERVER_URL']}/{self.github.repository}/actions/runs"
        self.github.post(
            f"statuses/{self.subject.head}",
            context=STATUS,
            state=state,
            description=one_line(description, 140),
            target_url=f"{run}/{env['GITHUB_RUN_ID']}",
        )

    def _fetch(self, repo: Repo, earlier: Review | None) -> tuple[str, ReviewRequest]:
        """The tip of the base, whose settings count, and the change."""
        git, pull = _authorised(repo.git, self.github.token), self.subject.pull
        tip = base_tip(git, pull) if pull else self.subject.base
        request = fetch_change(repo, git, tip, self.subject.head)
        if earlier and not commit_of(git, earlier.commit):
            # After a force-push it may be gone, and its findings are enough.
            with suppress(GitteamError):
                fetch(git, [earlier.commit])
        return tip, replace(described(request, pull) if pull else request, earlier=earlier)

    def _is_still_the_head(self, number: int) -> bool:
        """A slow run must not write over the comments of a later push."""
        return bool(self.github.get(f"pulls/{number}")["head"]["sha"] == self.subject.head)


def _checkout() -> Repo:
    try:
        return Repo.discover(Path(os.environ["GITHUB_WORKSPACE"]))
    except GitteamError as error:
        raise GitteamError(error.problem, "Put an actions/checkout step before this one.") from None


def _authorised(git: Git, token: str) -> Git:
    """The empty value drops the header that a checkout may have left: GitHub refuses two."""
    key = f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader"
    credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return git.with_env(
        GIT_CONFIG_COUNT="2",
        GIT_CONFIG_KEY_0=key,
        GIT_CONFIG_VALUE_0="",
        GIT_CONFIG_KEY_1=key,
        GIT_CONFIG_VALUE_1=f"Authorization: basic {credentials}",
    )


def _listed(variable: str) -> list[str]:
    return [item.strip() for item in os.environ[variable].split(",") if item.strip()]


def _passing_verdicts() -> list[str]:
    verdicts = [verdict.upper() for verdict in _listed("INPUT_PASS_ON")]
    if not verdicts or not set(verdicts) <= set(VERDICTS):
        raise GitteamError(
            f"`pass-on` cannot be `{os.environ['INPUT_PASS_ON']}`.",
            f"List one or more of: {', '.join(VERDICTS)}.",
        )
    return verdicts


def _settings() -> dict[str, Any]:
    budget = os.environ["INPUT_BUDGET_USD"]
    try:
        budget_usd = float(budget) if budget else None
    except ValueError:
        raise GitteamError(f"`budget-usd` cannot be `{budget}`.", "Give a number.") from None
    return {
        "lenses": _listed("INPUT_LENSES") or None,
        "review_model": os.environ["INPUT_MODEL"] or None,
        "budget_usd": budget_usd,
    }


def _log(event: Event) -> None:
    if isinstance(event, Notice) and event.level == "warning":
        runner.annotate("warning", event.text)


def _report(review: Review) -> None:
    file = Path(os.environ["RUNNER_TEMP"], f"gitteam-review-{os.getpid()}.json")
    write_json(file, to_json(review))
    rest = "The rest does not fit here. The `json-file` output has it."
    runner.write_summary(within(review_blocks(review), runner.LONGEST_SUMMARY, rest))
    runner.set_outputs(
        {
            "verdict": review.verdict or "",
            "findings": len(review.findings),
            "cost-usd": f"{review.cost_usd:.4f}",
            "json-file": file,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
