"""Score one teammate against two, on pairs of CooperBench's features. This calls a real model."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.cooperbench.dataset import Pair, read_pairs
from benchmarks.cooperbench.judge import GITTEAM, Judge, check_out
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.errors import ExitCode, GitteamError
from gitteam.events import ModelCalled, events_of_type
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.text import printable

TEAM_SIZES = (1, 2)


@dataclass(frozen=True, kw_only=True)
class Score:
    pair: str
    teammates: int
    solved: bool
    """The tests of both features pass on the target."""
    features_passed: int
    seconds: float
    cost_usd: float
    unpriced_tokens: int


class Scorer:
    def __init__(self, folder: Path, run_options: Sequence[str]) -> None:
        self._folder, self._run_options = folder, run_options
        self._judges: dict[Path, Judge] = {}

    def score(self, pair: Pair) -> list[Score]:
        judge = self._judge_of(pair)
        for feature in pair.features:
            judge.check(feature)
        return [self._score_team(pair, judge, teammates) for teammates in TEAM_SIZES]

    def _judge_of(self, pair: Pair) -> Judge:
        if pair.folder not in self._judges:
            url, base = pair.source()
            folder = Path(tempfile.mkdtemp(dir=self._folder), "judge")
            check_out(folder, url, base)
            self._judges[pair.folder] = Judge(folder, base)
        return self._judges[pair.folder]

    def _score_team(self, pair: Pair, judge: Judge, teammates: int) -> Score:
        root = self._folder / pair.name / f"teammates-{teammates}"
        check_out(root, judge.folder, judge.base)
        paths = TeamPaths(Repo.discover(root))
        tasks = [
            Task(id=each.name, title=f"Build {each.name}", body=each.description.read_text())
            for each in pair.features
        ]
        Board(paths).add(*tasks)
        started = time.monotonic()
        command = [*GITTEAM, "run", "--yes", f"--teammates={teammates}", *self._run_options]
        run = subprocess.run(command, cwd=root, capture_output=True, text=True)
        seconds = time.monotonic() - started
        subprocess.run([*GITTEAM, "clean"], cwd=root, capture_output=True)
        if run.returncode not in (ExitCode.OK, ExitCode.WORK_REMAINS):
            raise GitteamError(f"The run did not start. {run.stderr[-1000:]}")
        passed = sum(judge.passes(feature, root) for feature in pair.features)
        calls = events_of_type(paths.events, ModelCalled)
        return Score(
            pair=pair.name,
            teammates=teammates,
            solved=passed == len(pair.features),
            features_passed=passed,
            seconds=round(seconds, 1),
            cost_usd=round(sum(call.cost_usd or 0 for call in calls), 4),
            unpriced_tokens=sum(_tokens(call) for call in calls if call.cost_usd is None),
        )


def _tokens(call: ModelCalled) -> int:
    return call.input_tokens + call.output_tokens + call.cache_read_tokens + call.cache_write_tokens


def totals(scores: Sequence[Score]) -> dict[str, object]:
    solved = sum(score.solved for score in scores)
    return {
        "pairs": len(scores),
        "solved_share": round(solved / len(scores), 4) if scores else None,
        "seconds": round(sum(score.seconds for score in scores), 1),
        "cost_usd": round(sum(score.cost_usd for score in scores), 4),
        "unpriced_tokens": sum(score.unpriced_tokens for score in scores),
    }


def score_all(pairs: Sequence[Pair], scorer: Scorer) -> dict[str, object]:
    scores, failures = [], []
    for pair in pairs:
        try:
            for score in scorer.score(pair):
                scores.append(score)
                print(json.dumps(asdict(score)), file=sys.stderr)
        except GitteamError as error:
            failures.append({"pair": pair.name, "error": str(error)})
            print(printable(f"{pair.name} is not scored: {error}"), file=sys.stderr)
    by_size = {size: totals([x for x in scores if x.teammates == size]) for size in TEAM_SIZES}
    return {"by_teammates": by_size, "not_scored": failures, "runs": list(map(asdict, scores))}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.team_score",
        description=__doc__,
        epilog="Other options, such as --model and --ci, go to `gitteam run`.",
        allow_abbrev=False,
    )
    parser.add_argument("dataset", type=Path, help="a clone of CooperBench")
    parser.add_argument("--only", default="", help="only pairs whose name has this text")
    parser.add_argument("--limit", type=int, default=5, help="how many pairs to draw (5)")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the draw (0)")
    parser.add_argument("--budget", default="5", help="dollars for each run (5)")
    options, run_options = parser.parse_known_args(arguments)
    try:
        pairs = [pair for pair in read_pairs(options.dataset) if options.only in pair.name]
    except GitteamError as error:
        parser.error(str(error))
    if not pairs:
        parser.error(f"no pair's name has `{options.only}`")
    random.Random(options.seed).shuffle(pairs)
    folder = Path(tempfile.mkdtemp(prefix="gitteam-team-score-"))
    print(f"The runs' repositories are kept in {folder}", file=sys.stderr)
    scorer = Scorer(folder, ["--budget", options.budget, *run_options])
    result = score_all(pairs[: options.limit], scorer)
    print(json.dumps(result, indent=2))
    return 1 if result["not_scored"] else 0


if __name__ == "__main__":
    sys.exit(main())
