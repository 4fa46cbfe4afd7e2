"""Reviews what a workflow's event names, and reports it."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gitteam.errors import ExitCode, GitteamError
from gitteam.events import EventLog
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo
from gitteam.github import runner
from gitteam.github.client import GitHub, GitHubError
from gitteam.github.linked_issues import linked_issues
from gitteam.github.reviews.comments import Comments
from gitteam.github.reviews.pull_review import base_tip, fetch, fetch_change
from gitteam.github.trigger import ReviewSubject, review_subject
from gitteam.review.base import VERDICTS, Review, ReviewRequest
from gitteam.review.change.diff import read_changes
from gitteam.review.output.markdown import join_up_to, review_blocks
from gitteam.review.output.text import headline, to_json
from gitteam.review.scratch import open_scratch_repo
from gitteam.review.standalone import Overrides, review_change
from gitteam.storage import write_json
from gitteam.text import one_line

STATUS = "gitteam/review"
LONGEST_SUMMARY = 1_000_000


def run_review(github: GitHub, event: dict[str, Any]) -> int:
    job = _Job(github, review_subject(os.environ["GITHUB_EVENT_NAME"], event, github))
    # This comes first, to find a token that cannot set a status before any money is spent.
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
    subject: ReviewSubject

    def run(self) -> int:
        pull, head = self.subject.pull, self.subject.head
        overrides = Overrides(_settings(), find_issues=partial(linked_issues, lambda: self.github))
        passing, repo = _passing_verdicts(), _checkout()
        comments = Comments(self.github, pull["number"]) if pull else None
        tip, request = self._fetch(repo, comments.earlier if comments else None)
        events = EventLog()
        with open_scratch_repo(repo) as view, events.listening(runner.log_warning):
            memory, full = comments.memory if comments else None, self.subject.full
            work = review_change(
                view, request, overrides, events, trusted=tip, memory=memory, full=full
            )
            review = asyncio.run(work)
        _report(review)
        # A slow run must not write over the comments of a later push.
        if comments and self.github.get(f"pulls/{comments.number}")["head"]["sha"] == head:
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
        self.github.post(
            f"statuses/{self.subject.head}",
            context=STATUS,
            state=state,
            description=one_line(description, 140),
            target_url=runner.run_url(),
        )

    def _fetch(self, repo: Repo, earlier: Review | None) -> tuple[str, ReviewRequest]:
        """Return the base's tip, from which the settings are read, and the change to review."""
        git, pull = runner.with_token(repo.git, self.github.token), self.subject.pull
        tip = base_tip(git, pull) if pull else self.subject.base
        request = fetch_change(repo, git, tip, self.subject.head)
        if earlier and not commit_of(git, earlier.commit):
            # After a force-push it may be gone, and each edited file's whole diff is read.
            with suppress(GitteamError):
                fetch(git, [earlier.commit])
        if pull:
            request = replace(request, title=pull["title"], body=pull["body"] or "")
        return tip, request


def _checkout() -> Repo:
    try:
        return Repo.discover(Path(os.environ["GITHUB_WORKSPACE"]))
    except GitteamError as error:
        raise GitteamError(error.problem, "Put an actions/checkout step before this one.") from None


def _passing_verdicts() -> list[str]:
    verdicts = [verdict.upper() for verdict in runner.list_input("INPUT_PASS_ON")]
    if not verdicts or not set(verdicts) <= set(VERDICTS):
        raise GitteamError(
            f"`pass-on` cannot be `{os.environ['INPUT_PASS_ON']}`.",
            f"List one or more of: {', '.join(VERDICTS)}.",
        )
    return verdicts


def _settings() -> dict[str, Any]:
    settings = runner.input_settings()
    if settings["agent"]:  # Its program would get what the config grants, and needs none of it.
        settings |= {"sandbox": "auto", "env": [], "read": []}
    return settings


def _report(review: Review) -> None:
    file = Path(os.environ["RUNNER_TEMP"], f"gitteam-review-{os.getpid()}.json")
    write_json(file, to_json(review))
    rest = "The rest does not fit here. The `json-file` output has it."
    summary = join_up_to(review_blocks(review), LONGEST_SUMMARY, rest)
    runner.append_to("GITHUB_STEP_SUMMARY", summary)
    # These values need no escaping: gitteam made them, and they have no line break.
    outputs = (
        f"verdict={review.verdict or ''}",
        f"findings={len(review.findings)}",
        f"cost-usd={review.cost_usd:.4f}",
        f"unpriced-tokens={review.unpriced_tokens}",
        f"json-file={file}",
    )
    runner.append_to("GITHUB_OUTPUT", "\n".join(outputs))
