"""Runs a team for `/gitteam fix` or `/gitteam do`, pushes its work and says what happened."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from gitteam.api import Team
from gitteam.cli.action.clone import JobClone
from gitteam.config import load_config
from gitteam.errors import ExitCode, GitteamError
from gitteam.gate.landers.pull_text import describe
from gitteam.git.refs import commit_of
from gitteam.github import runner
from gitteam.github.client import GitHub, GitHubError
from gitteam.github.forge import GitHubForge
from gitteam.github.reviews.comments import Comments
from gitteam.github.trigger import CommentCommand, check_commenter, is_from_fork
from gitteam.review.memory.local import LocalMemory
from gitteam.review.output.markdown import escape_paragraph
from gitteam.review.output.text import headline
from gitteam.review.selection import Selection
from gitteam.review.settings import Overrides
from gitteam.secrets import Secrets
from gitteam.team.patterns.fix import BranchFix
from gitteam.text import cost_text

_MOST_TASKS_LISTED = 10


def run_command(github: GitHub, event: dict[str, Any], command: CommentCommand) -> int:
    check_commenter(event, github)
    job = _Job(github, event, command)
    # This comes first, to find a token that cannot comment before any money is spent.
    comment = github.post(f"issues/{job.number}/comments", body=job.text(["A team is at work."]))
    lines = ["The job ended before the team did."]
    try:
        lines = job.fix() if command.name == "fix" else job.do()
    except GitteamError as error:
        lines = [job.quoted(str(error))]
        raise
    finally:
        runner.append_to("GITHUB_STEP_SUMMARY", job.text(lines))
        with suppress(GitHubError):
            github.patch(f"issues/comments/{comment['id']}", body=job.text(lines))
    return job.exit_code


@dataclass
class _Job:
    github: GitHub
    event: dict[str, Any]
    command: CommentCommand
    exit_code: int = ExitCode.OK
    redact: Callable[[str], str] = str

    @property
    def number(self) -> int:
        return int(self.event["issue"]["number"])

    def text(self, lines: list[str]) -> str:
        heading = f"**`/gitteam {self.command.name}`** ([job]({runner.run_url()}))"
        return "\n\n".join(filter(None, [heading, *lines, "<!-- gitteam:command -->"]))

    def quoted(self, text: str) -> str:
        return escape_paragraph(self.redact(text))

    def fix(self) -> list[str]:
        if "pull_request" not in self.event["issue"]:
            raise runner.Skipped("This is for a pull request. On an issue, use `/gitteam do`.")
        pull = self.github.get(f"pulls/{self.number}")
        if is_from_fork(pull, self.github.repository):
            raise runner.Skipped("Skipped: a team never runs the code of a fork.")
        if pull["state"] != "open":
            raise runner.Skipped("Skipped: the pull request is closed.")
        branch, base, local = pull["head"]["ref"], pull["base"]["ref"], f"pull-{self.number}"
        clone = self._clone(base)
        head = clone.copy_branch(branch, local)
        selection = Selection(base=f"refs/heads/{base}", revisions=local)
        fix = BranchFix(clone.repo, selection, Overrides(clone.settings(), checkout_is_base=True))
        comments = Comments(self.github, self.number)
        posted = comments.earlier
        LocalMemory(clone.repo, local, None, fix.events).take_feedback_from(comments.memory.load())
        with fix.events.listening(runner.log_warning):
            review = None
            if posted and posted.commit == head:
                review = replace(posted, cost_usd=0, unpriced_tokens=0)
            result = asyncio.run(fix.mend(review or asyncio.run(fix.review()), self.command.words))
        self.exit_code = result.exit_code
        notes = [
            f"The last review: {headline(result.review)}.",
            self.quoted(result.reason),
            f"Cost: {cost_text(result.cost_usd, result.unpriced_tokens)}",
        ]
        if not result.commits:
            return ["Nothing was changed.", *notes]
        try:
            clone.push(branch, head, result.commits[-1])
        except GitteamError as error:
            # The job's clone is about to be deleted, and the work with it.
            spare = self._own_branch("pull")
            clone.push(spare, None, result.commits[-1])
            raise GitteamError(error.problem, f"The work is on {spare} instead.") from None
        return [f"Pushed {', '.join(result.commits)}.", *notes]

    def do(self) -> list[str]:
        issue, forge = self.event["issue"], GitHubForge(self.github)
        if "pull_request" in issue:
            raise runner.Skipped("This is for an issue. On a pull request, use `/gitteam fix`.")
        if issue["state"] != "open":
            raise runner.Skipped("Skipped: the issue is closed.")
        base = self.event["repository"]["default_branch"]
        branch = self._own_branch("issue")
        goal = self._goal(forge)
        clone = self._clone(base)
        if commit_of(clone.repo.git, f"refs/remotes/origin/{branch}"):
            raise runner.Skipped(f"Skipped: this command has run before, and pushed {branch}.")
        start = clone.repo.branch_tip(base)
        team = Team(clone.repo.root, target=base, **clone.settings())
        with team.events.listening(runner.log_warning):
            result = asyncio.run(team.run(goal))
        self.exit_code = result.exit_code
        left = [f"{each.task.title}: {each.why}" for each in result.remaining[:_MOST_TASKS_LISTED]]
        notes = [
            *(self.quoted(text) for text in (result.lead_says, result.reason)),
            *(f"- Not finished: {self.quoted(text)}" for text in left),
            f"Cost: {cost_text(result.cost_usd, result.unpriced_tokens)}",
        ]
        if not (tip := clone.repo.branch_tip(base)) or tip == start:
            return ["Nothing was changed.", *notes]
        clone.push(branch, None, tip)
        title, body = describe([t for t in result.completed if t.landing], team.paths.ledger)
        link = f"{'Part of' if result.exit_code else 'Closes'} #{self.number}"
        try:
            pull = forge.open_pull(
                branch, base, self.redact(title), f"{self.redact(body)}\n\n{link}"
            )
        except GitHubError as error:
            raise GitteamError(
                f"The work is on {branch}, but no pull request was opened. {error.problem}",
                "Open it yourself. The repository's settings can let GitHub Actions do that.",
            ) from None
        return [f"Opened {pull.url}.", *notes]

    def _own_branch(self, kind: str) -> str:
        return f"gitteam/{kind}-{self.number}-{self.event['comment']['id']}"

    def _goal(self, forge: GitHubForge) -> str:
        # The event has the text that the commenter saw. Its author may have edited it since.
        issue, login = self.event["issue"], self.event["comment"]["user"]["login"]
        parts = [issue["title"], issue["body"] or ""]
        for comment in forge.list_issue_comments(self.number):
            if comment.has_write_access and comment.is_for_the_team:
                parts.append(f"@{comment.author} commented: {comment.text}")
        if self.command.words:
            parts.append(f"@{login}, who started this work, adds: {self.command.words}")
        return "\n\n".join(filter(None, parts))

    def _clone(self, base: str) -> JobClone:
        clone = JobClone.make(base, self.github.token)
        root = clone.repo.root
        self.redact = Secrets.from_config(load_config(root), root).redact
        return clone
