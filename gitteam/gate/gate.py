"""The gate: a submission goes in, and it lands only with green CI and the reviewer's SHIP."""

import asyncio
from dataclasses import replace
from functools import partial

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.gate.base import BeforeLanding, Failed, GateOutcome, Held, Lander, Returned, Submission
from gitteam.gate.candidate import Candidates, Change, MergeProblem
from gitteam.gate.ci import CI, CIRun, CIRunner
from gitteam.gate.prechecks import Screen, listed
from gitteam.gate.train.entry import Exit, NoShip, Red, TrainEntry
from gitteam.gate.train.lock import TargetLock
from gitteam.gate.train.train import Train
from gitteam.gate.verdicts import Verdicts
from gitteam.paths import TeamPaths
from gitteam.review.base import Review, Reviewer
from gitteam.review.output.text import feedback_text
from gitteam.secrets import Secrets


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
    ) -> None:
        self._base_may_be_red = False
        self._held: dict[Submission, Held] = {}
        self._lander = lander
        self._candidates = Candidates(paths.repo)
        self._screen = Screen(paths.repo, config, secrets)
        self._verdicts = Verdicts(paths.state / "verdicts", reviewer, events)
        self._ci = CI(paths, config, ci_runner, events)
        self._train = Train(
            candidates=self._candidates,
            ci=self._ci,
            width=config.ci_parallel,
            lander=lander,
            lock=TargetLock(paths.shared / "locks", lander.target),
            events=events,
        )

    async def submit(self, submission: Submission, clearance: BeforeLanding) -> GateOutcome:
        """Cancelling withdraws the submission, but waits for a landing that is under way."""
        try:
            outcome = await self._still_held(submission) or await self._submit(
                submission, clearance
            )
        except (GitteamError, OSError) as error:
            return Failed(str(error))
        if isinstance(outcome, Held) and outcome.lasts:
            self._held[submission] = outcome
        return outcome

    async def check_base(self) -> CIRun:
        """Set-up and CI on the target's tip."""
        return await self._test(await self._lander.tip())

    def allow_red_base(self) -> None:
        """Make fixing CI the job: a change that leaves it red now goes back to its author."""
        self._base_may_be_red = True

    async def close(self) -> None:
        await self._train.close()

    async def _still_held(self, submission: Submission) -> Held | None:
        """Going through the train again would make those behind it start over."""
        held = self._held.pop(submission, None)
        if held is None or held.lasts is None:
            return None
        lasts = await asyncio.to_thread(held.lasts)
        return held if lasts else None

    async def _submit(self, submission: Submission, clearance: BeforeLanding) -> GateOutcome:
        tip = await self._lander.tip()
        change = await asyncio.to_thread(self._candidates.change, submission, tip)
        screening = await asyncio.to_thread(self._screen.inspect, change)
        if screening.leaks:
            return Returned(
                "secret",
                f"The change was stopped because {'; '.join(screening.leaks)}. Remove that. Read "
                "secrets from the environment, and generate a test's keys when it runs.",
            )
        car = TrainEntry(change, clearance, partial(self._verdicts.review, change, screening.notes))
        try:
            if screening.needs_approval:
                end = await self._rehearse(car, tip, " ".join(screening.needs_approval))
            else:
                end = await self._ride(car)
            return await self._conclude(car, end)
        finally:
            if car.review and car.review.cancel():
                await asyncio.wait([car.review])

    async def _ride(self, car: TrainEntry) -> Exit:
        end = await self._train.ride(car)
        if isinstance(end, NoShip) and (await car.start_review()).verdict == "SHIP":
            return await self._train.ride(car)
        return end

    async def _rehearse(self, car: TrainEntry, tip: str, reasons: str) -> Exit:
        """Test and review beside the train, so that a person is asked only about a good change."""
        built = await asyncio.to_thread(self._candidates.build, car.change, tip)
        if isinstance(built, MergeProblem):
            return built
        reviewing = car.start_review()
        run = await self._ci.run(built.commit, built.tree, car.task_id)
        if not run.ok:
            return Red(run, tip)
        if (await reviewing).verdict != "SHIP":
            return NoShip()
        return Held("approval", f"{reasons} CI is green and the reviewer said SHIP.")

    async def _conclude(self, car: TrainEntry, end: Exit) -> GateOutcome:
        if not isinstance(end, MergeProblem | Red | NoShip):
            return end
        fault: Returned | Failed | None = None
        if isinstance(end, MergeProblem):
            fault = await self._explain_misfit(car.change, end)
        elif isinstance(end, Red):
            fault = await self._explain_red(car.change, end)
        # A review that has begun is paid for. Its findings go back in the same round.
        review = await car.review if car.review else None
        if isinstance(end, Red) and isinstance(fault, Returned):
            self._verdicts.keep_ci_report(car.task_id, end.run.report)
        return _with_review(fault, review)

    async def _explain_misfit(self, change: Change, misfit: MergeProblem) -> Returned:
        target = self._lander.target
        merge = await asyncio.to_thread(self._candidates.catch_up, change, misfit.parent)
        if not misfit.conflicts:
            return Returned("empty", f"The submission changes nothing on {target}.", merge)
        text = f"The change conflicts with {target} in: {listed(misfit.conflicts)}."
        return Returned("conflict", text, merge)

    async def _explain_red(self, change: Change, red: Red) -> Returned | Failed:
        target = self._lander.target
        if red.run.outcome == "killed":
            return Failed(f"CI was killed each time it ran; is memory short? See {red.run.log}")
        if not self._base_may_be_red and not (base := await self._test(red.base)).ok:
            return Failed(
                f"CI fails on {target} itself, at {red.base[:12]}, so the change could not be "
                f"judged. Fix {target} first. See {base.log}"
            )
        merge = await asyncio.to_thread(self._candidates.catch_up, change, red.base)
        where = f"The change was tested on a clean checkout, on top of {target}."
        return Returned("ci", f"{where} {red.run.report}", merge)

    async def _test(self, commit: str) -> CIRun:
        return await self._ci.run(commit, await asyncio.to_thread(self._candidates.tree_of, commit))


def _with_review(fault: Returned | Failed | None, review: Review | None) -> Returned | Failed:
    if not review or review.verdict in ("SHIP", None):
        return fault or Failed(f"The reviewer gave no verdict. {review.summary if review else ''}")
    findings = feedback_text(review)
    returned = Returned("findings", findings)
    if isinstance(fault, Returned):
        returned = replace(fault, text=f"{fault.text}\n\n{findings}")
    return replace(returned, cause="rework") if review.verdict == "REWORK" else returned
