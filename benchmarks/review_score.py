"""Score the reviewer on labelled pull requests in AACR-Bench's format. This calls a real model."""

import argparse
import asyncio
import hashlib
import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from gitteam.agent.base import Assignment, Note, Tool, ToolResult
from gitteam.agent.wiring import open_agents
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.git import process
from gitteam.git.command import Git
from gitteam.git.repo import Repo
from gitteam.github.reviews.pull_review import REMOTE, fetch, fetch_change
from gitteam.paths import data_home
from gitteam.review.base import Finding, Review
from gitteam.review.scratch import ScratchPaths, ScratchRepo, open_scratch_repo
from gitteam.review.standalone import Overrides, review_change
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.storage import private_dir
from gitteam.text import printable
from gitteam.workspace.reading.commit_files import CommitFiles

JUDGE = Role(
    name="judge",
    description="Compares review comments.",
    prompt="Each numbered pair is two review comments on the same lines of code. Call Same with "
    "the numbers of the pairs in which both raise the same defect, whatever their words or "
    "proposed fix. Two different complaints about one line are not the same.",
    tools=(),
)

Pair = tuple[int, int]
"""The index of a finding, and that of a label."""


class Label(BaseModel):
    path: str
    note: str
    side: str | None = None
    from_line: int | None = None
    to_line: int | None = None


class Sample(BaseModel):
    url: str = Field(alias="githubPrUrl")
    base: str = Field(alias="source_commit")
    head: str = Field(alias="target_commit")
    labels: list[Label] = Field(alias="comments")


class SameArguments(BaseModel):
    pairs: list[int]


@dataclass(frozen=True, kw_only=True)
class Score:
    url: str
    verdict: str | None
    findings: int
    labels: int
    line_matches: int
    matches: int
    cost_usd: float


def on_the_same_lines(finding: Finding, label: Label) -> bool:
    ends = [line for line in (label.from_line, label.to_line) if line] or [0]
    same_side = finding.removed == ((label.side or "").lower() == "left")
    overlap = finding.line <= max(ends) and min(ends) <= finding.end_line
    return finding.file == label.path and same_side and overlap


def count_matches(pairs: Sequence[Pair]) -> int:
    """Count the most pairs that can be chosen without using a finding or a label twice."""
    finding_by_label: dict[int, int] = {}

    def place(finding: int, tried: set[int]) -> bool:
        """Give `finding` a label, moving another finding to a different label if needed."""
        for label in (label for each, label in pairs if each == finding and label not in tried):
            tried.add(label)
            if label not in finding_by_label or place(finding_by_label[label], tried):
                finding_by_label[label] = finding
                return True
        return False

    for finding in {finding for finding, _ in pairs}:
        place(finding, set())
    return len(finding_by_label)


def totals(scores: Sequence[Score]) -> dict[str, float | None]:
    def total(name: str) -> float:
        return float(sum(getattr(score, name) for score in scores))

    def ratio(part: str, whole: str) -> float | None:
        return round(total(part) / total(whole), 4) if total(whole) else None

    return {
        "scored": len(scores),
        "without_verdict": len([score for score in scores if score.verdict is None]),
        "precision": ratio("matches", "findings"),
        "recall": ratio("matches", "labels"),
        "line_precision": ratio("line_matches", "findings"),
        "line_recall": ratio("line_matches", "labels"),
        "cost_usd": round(total("cost_usd"), 4),
    }


async def score(sample: Sample, options: argparse.Namespace) -> Score:
    repo = clone(sample, options.clones)
    request = fetch_change(repo, repo.git, sample.base, sample.head)
    settings = {"review_model": options.model, "lenses": options.lens, "budget_usd": options.budget}
    with open_scratch_repo(repo) as view:
        review = await review_change(view, request, Overrides(settings), trusted=request.base)
        near = [
            (i, j)
            for i, finding in enumerate(review.findings)
            for j, label in enumerate(sample.labels)
            if on_the_same_lines(finding, label)
        ]
        same = await judge(view, review, sample.labels, near, options.judge) if near else []
    return Score(
        url=sample.url,
        verdict=review.verdict,
        findings=len(review.findings),
        labels=len(sample.labels),
        line_matches=count_matches(near),
        matches=count_matches(same),
        cost_usd=review.cost_usd,
    )


def clone(sample: Sample, clones: Path) -> Repo:
    address = sample.url.rpartition("/pull/")[0]
    folder = private_dir(clones / hashlib.sha256(address.encode()).hexdigest()[:12])
    git = Git(folder)
    process.run(git, "init", "--quiet")
    process.run(git, "config", f"remote.{REMOTE}.url", f"{address}.git")
    fetch(git, [sample.base, sample.head], depth=1)
    return Repo.discover(folder)


async def judge(
    repo: ScratchRepo, review: Review, labels: Sequence[Label], pairs: Sequence[Pair], model: str
) -> list[Pair]:
    async def record(_: SameArguments) -> ToolResult:
        return ToolResult("Recorded.", ends_turn=True)

    question = "\n\n".join(
        f"Pair {number}\nA: {review.findings[i].problem}\nB: {labels[j].note}"
        for number, (i, j) in enumerate(pairs, 1)
    )
    assignment = Assignment(
        role=JUDGE,
        member=JUDGE.name,
        conversation=JUDGE.name,
        prompts=[Note("pairs", question)],
        files=CommitFiles(repo, review.commit),
        tools=[Tool("Same", "Name the pairs that agree.", SameArguments, record, essential=True)],
        must_call="Same",
    )
    async with open_agents(
        ScratchPaths(repo),
        Config(model=model),
        Roles(),
        EventLog(),
        run_id=JUDGE.name,
        needed=[JUDGE],
        with_workspaces=False,
    ) as opened:
        outcome = await opened.agents.run(assignment)
    if outcome.tool != "Same":
        raise GitteamError(f"The judge gave no answer. {outcome.text}")
    agreed = SameArguments(**outcome.arguments).pairs
    return [pair for number, pair in enumerate(pairs, 1) if number in agreed]


async def score_all(samples: Iterable[Sample], options: argparse.Namespace) -> dict[str, object]:
    scores, failures = [], []
    for sample in samples:
        try:
            scores.append(await score(sample, options))
            print(json.dumps(asdict(scores[-1])), file=sys.stderr)
        except GitteamError as error:
            failures.append({"url": sample.url, "error": str(error)})
            print(printable(f"{sample.url} is not scored: {error}"), file=sys.stderr)
    return {**totals(scores), "not_scored": failures, "samples": list(map(asdict, scores))}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.review_score", description=__doc__)
    parser.add_argument("dataset", type=Path, help="a JSON array of labelled pull requests")
    parser.add_argument("--limit", type=int, help="score only the first N")
    parser.add_argument("--model", help="the reviewer's model")
    parser.add_argument("--lens", type=lambda text: text.split(","), help="a panel, as A,B")
    parser.add_argument("--budget", type=float, default=5, help="dollars for each review (5)")
    parser.add_argument("--judge", default="sonnet", help="the model that compares (sonnet)")
    parser.add_argument("--clones", type=Path, default=data_home() / "review-score")
    options = parser.parse_args(arguments)
    try:
        samples = TypeAdapter(list[Sample]).validate_json(options.dataset.read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError, ValidationError) as error:
        parser.error(f"{options.dataset} is not a data set in AACR-Bench's format: {error}")
    result = asyncio.run(score_all(samples[: options.limit], options))
    print(json.dumps(result, indent=2))
    return 1 if result["not_scored"] else 0


if __name__ == "__main__":
    sys.exit(main())
