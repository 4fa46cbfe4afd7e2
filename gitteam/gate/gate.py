"""Takes a submission, and lands it only with green CI and the reviewer's SHIP."""

import asyncio
from collections import defaultdict
from contextlib import aclosing
from copy import copy
from dataclasses import replace
from functools import partial

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.gate.base import (
    BeforeLanding,
    Failed,
    GateOutcome,
    Held,
    Landed,
    Lander,
    Returned,
    Submission,
)
from gitteam.gate.candidate import Candidates, Change, MergeProblem
from gitteam.gate.ci import CI, CIRun, CIRunner, guess_note
from gitteam.gate.conflicts.attempts import Attempts
from gitteam.gate.conflicts.resolver import Resolver
from gitteam.gate.conflicts.turns import Turns
from gitteam.gate.prechecks import Prechecks, format_paths
from gitteam.gate.train.entry import CIFailed, ReviewNotPassed, TrainEntry, TrainResult
from gitteam.gate.train.lock import TargetLock
from gitteam.gate.train.moves import TargetMoves
from gitteam.gate.train.sizing import BatchSizing
from gitteam.gate.train.train import Train
from gitteam.gate.verdicts import Verdicts
from gitteam.paths import TeamPaths
from gitteam.review.base import Review, Reviewer
from gitteam.review.output.text import feedback_text
from gitteam.secrets import Secrets
from gitteam.workspace.base import Workspaces
from gitteam.workspace.environment.denials import explain_denial
from gitteam.workspace.environment.withheld import explain_withheld


class Gate:
    def __init__(
        self,
        *,
        paths: TeamPaths,
        config: Config,
        ci_runner: CIRunner,
        reviewer: Reviewer,
        lander: Lander,
        events: EventLog,
        secrets: Secrets,
        workspaces: Workspaces | None = None,
    ) -> None:
        self.turns = Turns()
        self._resolver = Resolver(paths.repo, workspaces)
        self._base_may_be_red = False
        self._held: dict[Submission, Held] = {}
        self._config, self._root = config, paths.repo.root
        self._lander = lander
        self._candidates = Candidates(paths.repo)
        self._prechecks = Prechecks(paths.repo, config, secrets)
        self._verdicts = Verdicts(paths.repo, paths.state / "verdicts", reviewer, events)
        self._ci = CI(paths, config, ci_runner, events)
        self._locks, self._events = paths.shared / "locks", events
        self._moves = defaultdict[str, TargetMoves](TargetMoves)
        self._train = self._new_train(lander.target)

    async def submit(self, submission: Submission, before_landing: BeforeLanding) -> GateOutcome:
        """Test, review and land. Cancelling withdraws it, but waits for a landing under way."""
        held = self._held.pop(submission, None)
        try:
            # While a hold lasts, joining the train would only make those behind it start over.
            is_held = await asyncio.to_thread(held.lasts) if held and held.lasts else False
            outcome = held if held and is_held else await self._submit(submission, before_landing)
        except (GitteamError, OSError) as error:
            return Failed(str(error))
        if isinstance(outcome, Held) and outcome.lasts:
            self._held[submission] = outcome
        return outcome

    async def submit_through(
        self, lander: Lander, submission: Submission, before_landing: BeforeLanding
    ) -> GateOutcome:
        """Do as `submit` does. A lander with another tip gets a train for this change alone."""
        if lander is self._lander:
            return await self.submit(submission, before_landing)
        gate = copy(self)
        gate._lander = lander
        gate._train = gate._new_train(f"task:{submission.task_id}")
        try:
            return await gate.submit(submission, before_landing)
        finally:
            await gate.close()

    async def test_target(self) -> CIRun:
        """Run setup and CI on the target's tip."""
        run = await self._test(await self._lander.tip())
        if run.ok and run.ran_tests is False:
            self._ci.warn_of_no_tests()
        return run

    def allow_red_base(self) -> None:
        """Make fixing CI the job: a change that leaves it red now goes back to its author."""
        self._base_may_be_red = True

    async def close(self) -> None:
        await self._train.close()

    def _new_train(self, lock_name: str) -> Train:
        config, lander = self._config, self._lander
        sizing = BatchSizing(config.ci_batch if lander.lands_batches else 1, config.ci_parallel)
        lock, moves = TargetLock(self._locks, lock_name), self._moves[lock_name]
        return Train(self._candidates, self._ci, sizing, lander, lock, moves, self._events)

    async def _submit(self, submission: Submission, before_landing: BeforeLanding) -> GateOutcome:
        tip = await self._lander.tip()
        change = await asyncio.to_thread(self._candidates.find_change, submission, tip)
        checked = await asyncio.to_thread(self._prechecks.run, change)
        if checked.leaks:
            return Returned(
                "secret",
                f"The change was stopped because {'; '.join(checked.leaks)}. Remove that. Read "
                "secrets from the environment, and generate a test's keys when it runs.",
            )
        attempts = Attempts(
            change=change,
            checked=checked,
            before_landing=before_landing,
            process=partial(self._process, " ".join(checked.approval_reasons)),
            turns=self.turns,
            resolver=self._resolver,
            prechecks=self._prechecks,
            verdicts=self._verdicts,
            events=self._events,
        )
        with self.turns.in_gate(submission.task_id):
            async with aclosing(attempts):
                entry, result = await attempts.run()
                outcome = await self._outcome(entry, result)
        if isinstance(outcome, Landed) and entry.review:
            self._verdicts.warn_of_unreviewed(entry.task_id, entry.review)
        is_rejected = isinstance(result, CIFailed | ReviewNotPassed)
        if is_rejected and entry.change.resolution and isinstance(outcome, Returned):
            return await self._explain_rejected_merge(change, entry, outcome)
        return outcome

    async def _process(self, approval_reasons: str, entry: TrainEntry) -> TrainResult:
        if approval_reasons:
            return await self._hold_if_good(entry, await self._lander.tip(), approval_reasons)
        result = await self._train.process(entry)
        # The entry may have left only because its review had not finished.
        if isinstance(result, ReviewNotPassed):
            await entry.start_review()
            if entry.has_ship:
                return await self._train.process(entry)
        return result

    async def _hold_if_good(self, entry: TrainEntry, tip: str, reasons: str) -> TrainResult:
        """Test and review outside the train, so that a person is asked only about a good change."""
        candidate = await asyncio.to_thread(self._candidates.build, entry.change, tip)
        if isinstance(candidate, MergeProblem):
            return candidate
        review_task = entry.start_review()
        run = await self._ci.run_candidate(candidate, entry.task_id)
        if not run.ok:
            return CIFailed(run, tip)
        if (await review_task).verdict != "SHIP":
            return ReviewNotPassed()
        return Held("approval", f"{reasons} CI is green and the reviewer said SHIP.")

    async def _outcome(self, entry: TrainEntry, result: TrainResult) -> GateOutcome:
        fault: Returned | Failed | None = None
        if isinstance(result, MergeProblem):
            fault = await self._explain_merge_problem(entry.change, result)
        elif isinstance(result, CIFailed):
            fault = await self._explain_ci_failure(entry.change, result)
        elif not isinstance(result, ReviewNotPassed):
            return result
        # A review that has begun is paid for. Its findings go back in the same round.
        review = await entry.review_task if entry.review_task else None
        if isinstance(result, CIFailed) and isinstance(fault, Returned):
            self._verdicts.save_ci_report(entry.task_id, result.run.report)
        return _with_review(fault, review)

    async def _explain_merge_problem(self, change: Change, problem: MergeProblem) -> Returned:
        target = self._lander.target
        merge = await asyncio.to_thread(self._candidates.commit_to_merge, change, problem.parent)
        if not problem.conflicts:
            return Returned("empty", f"The submission changes nothing on {target}.", merge)
        text = f"The change conflicts with {target} in: {format_paths(problem.conflicts)}."
        return Returned("conflict", text, merge, problem.conflicts)

    async def _explain_rejected_merge(
        self, change: Change, merged: TrainEntry, rejection: Returned
    ) -> Returned:
        """Give the author the conflict itself, since the fault may be in how code resolved it."""
        problem = MergeProblem(merged.change.fork, merged.change.resolved_files)
        conflict = await self._explain_merge_problem(change, problem)
        tried = "gitteam merged the two without you, but the result did not pass:"
        return replace(conflict, text=f"{conflict.text} {tried}\n\n{rejection.text}")

    async def _explain_ci_failure(self, change: Change, failure: CIFailed) -> Returned | Failed:
        target, run, base = self._lander.target, failure.run, failure.base
        if run.outcome == "killed":
            return Failed(f"CI was killed each time it ran; is memory short? See {run.log}")
        if withheld := [each.text for each in run.refusals if each.scope == "setups"]:
            return Failed(f"The change could not be tested: {withheld[0]} See {run.log}")
        if not self._base_may_be_red and not (base_run := await self._test(base)).ok:
            denial = await asyncio.to_thread(self._explain_denial, base_run)
            guess = guess_note(self._config, base_run)
            advice = denial or ("" if guess else f"Fix {target} first.")
            return Failed(
                f"CI fails on {target} itself, at {base[:12]}, so the change could not be "
                f"judged. {(advice + guess).strip()} See {base_run.log}"
            )
        merge = await asyncio.to_thread(self._candidates.commit_to_merge, change, base)
        where = f"The change was tested on a clean checkout, on top of {target}."
        hint = "" if run.refusals else explain_withheld(run.output, self._config, run.stage)
        return Returned("ci", f"{where} {run.report}\n\n{hint or ''}".rstrip(), merge)

    def _explain_denial(self, run: CIRun) -> str | None:
        return explain_denial(
            run.output, config=self._config, root=self._root, sandbox=run.sandbox, stage=run.stage
        )

    async def _test(self, commit: str) -> CIRun:
        return await self._ci.run(commit, await asyncio.to_thread(self._candidates.tree_of, commit))


def _with_review(fault: Returned | Failed | None, review: Review | None) -> Returned | Failed:
    """Combine a CI failure or merge problem, if any, with the reviewer's objections."""
    if not review or review.verdict in ("SHIP", None):
        return fault or Failed(f"The review has no verdict. {review.summary if review else ''}")
    findings = feedback_text(review)
    returned = Returned("findings", findings)
    if isinstance(fault, Returned):
        # With findings it is more than a conflict, and spends a round.
        cause = "findings" if fault.cause == "conflict" else fault.cause
        returned = Returned(cause, f"{fault.text}\n\n{findings}", fault.merge)
    return replace(returned, cause="rework") if review.verdict == "REWORK" else returned
