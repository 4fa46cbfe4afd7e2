"""Tells each issue what has become of its task. Every call blocks."""

from collections.abc import Iterable
from dataclasses import dataclass

from gitteam.board.task import Task
from gitteam.gate.landers.forge import Comment, Forge
from gitteam.review.output.markdown import escape_paragraph
from gitteam.secrets import Secrets
from gitteam.team.state.issue_record import IssueRecord
from gitteam.text import one_line

_MARK = "<!-- gitteam:report"
_LONGEST_REASON = 600


def shows_finished_work(comments: Iterable[Comment]) -> bool:
    """Tell whether gitteam has reported a pull request or a landing. A stranger's copy is void."""
    ours = (
        each.text for each in comments if each.has_write_access or each.author.endswith("[bot]")
    )
    lines = (line for text in ours for line in text.splitlines())
    return any(line.startswith((f"{_MARK} opened ", f"{_MARK} landed ")) for line in lines)


@dataclass(frozen=True)
class IssueReport:
    issue: int
    text: str
    mark: str


@dataclass(frozen=True)
class IssueReports:
    forge: Forge
    record: IssueRecord
    secrets: Secrets
    is_local: bool
    """What lands is not pushed."""

    def due(self, task: Task) -> list[IssueReport]:
        if not task.closes:
            return []
        reports = (
            # The time of creation keeps it apart from an older task for the same issue.
            IssueReport(task.closes, text, f"{_MARK} {key} {task.id}-{int(task.created):x} -->")
            for key, text in self._news(task).items()
        )
        return [report for report in reports if report.mark not in self.record.reported]

    def post(self, report: IssueReport) -> None:
        # The host is asked, because gitteam may have been killed just after it posted.
        comments = self.forge.list_issue_comments(report.issue)
        if not any(report.mark in comment.text for comment in comments):
            self.forge.post_comment(report.issue, f"{report.text}\n\n{report.mark}")
        self.record.add_report(report.mark)

    def _news(self, task: Task) -> dict[str, str]:
        news, pull, landing = {}, task.pull, task.landing
        if pull and task.status != "cancelled":
            news[f"opened {pull.number}"] = f"gitteam opened {pull.url} for this issue."
        if task.status == "completed" and pull and pull.state == "merged":
            news[f"landed {pull.number}"] = f"This has landed: {pull.url} is merged."
        elif task.status == "completed" and landing and not pull:
            where = "in its own clone, and has not pushed it" if self.is_local else landing.commit
            target = escape_paragraph(landing.target)
            news["landed commit"] = f"gitteam landed this on {target} ({where})."
        elif task.status == "parked":
            # What follows the first paragraph is a log or a review, which may not be for everyone.
            reason = self.secrets.redact(task.reason).strip().partition("\n\n")[0]
            news[f"parked {task.attempt}"] = (
                f"gitteam parked its work on this issue: "
                f"{escape_paragraph(one_line(reason, _LONGEST_REASON))}\n\n"
                f"Whoever runs it can go on with `gitteam task retry {task.id}`."
            )
        return news
