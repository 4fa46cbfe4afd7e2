"""Random orders of submissions, verdicts, red runs, conflicts and user commits."""

import asyncio
import random
from functools import partial

import pytest

from gitteam.gate.base import Failed, Landed
from gitteam.git import process
from gitteam.workspace.base import CommandResult
from tests.support.gate_rig import faults_in

KINDS = ("good", "good", "good", "red", "objected", "silent", "conflicting", "remover", "caller")
TASKS = 9


def files_of(task, kind):
    extra = {
        "red": {task: "BAD\n"},
        "conflicting": {"contested": f"{task}\n"},
        "remover": {"function": None},
        "caller": {task: "needs function\n"},
    }
    return {task: f"{task}\n", **extra.get(kind, {})}


async def drive(rig, seed, ci_batch):
    chance = random.Random(seed)
    rig.project.commit({"function": "def f(): ...\n", "contested": "nobody\n"})
    rig.project.git("switch", "--detach")
    rig.restart(ci_parallel=chance.randint(1, 4 if ci_batch == 1 else 2), ci_batch=ci_batch)
    gates = rig.gates[-1:]
    if chance.random() < 0.3:
        rig.restart(ci_parallel=2, ci_batch=ci_batch)
        gates.append(rig.gate)
    kinds = {f"t{number}": chance.choice(KINDS) for number in range(TASKS)}
    submits, submissions, users = {}, {}, []

    def submit(task):
        submissions[task] = rig.work(task, files_of(task, kinds[task]), on=start, base=start)
        submits[task] = asyncio.create_task(
            chance.choice(gates).submit(submissions[task], rig.record)
        )

    def user_commits(name):
        parent = rig.tip
        commit = rig.commit({name: "fine\n"}, parent)
        if process.optional(rig.git, "update-ref", "refs/heads/main", commit, parent) is not None:
            users.append(commit)

    start = rig.tip
    moves = [partial(user_commits, f"user{number}") for number in range(2)]
    moves.append(
        partial(rig.ci.next_results.append, CommandResult(exit_code=0, output="", killed=True))
    )
    for task, kind in kinds.items():
        rig.reviewer.answers[task] = {"objected": "FIX FIRST", "silent": None}.get(kind, "SHIP")
        rig.reviewer.hold(task)
        rig.ci.hold(task)
        moves += [partial(move, task) for move in (submit, rig.reviewer.release, rig.ci.release)]
    chance.shuffle(moves)
    if ci_batch > 1:  # Changes have to queue for batches to form.
        moves.sort(key=lambda move: move.func == rig.ci.release)
    for move in moves:
        move()
        await asyncio.sleep(chance.choice((0, 0.002, 0.03)))
    async with asyncio.timeout(120):
        outcomes = {task: await submitting for task, submitting in submits.items()}
    return start, kinds, submissions, users, outcomes


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 100))]
)
async def test_only_proven_changes_land_and_no_good_one_starves(rig, seed):
    ci_batch = 4 if seed % 3 == 2 else 1
    start, kinds, submissions, users, outcomes = await drive(rig, seed, ci_batch)

    landings = {t: end.landing for t, end in outcomes.items() if isinstance(end, Landed)}
    history = process.run(rig.git, "rev-list", f"{start}..main").split()
    assert sorted(history) == sorted([*users, *(landing.commit for landing in landings.values())])
    tips = set(process.run(rig.git, "reflog", "--format=%H", "main").split())
    for task, landing in landings.items():
        tested = landing.batch_commit or landing.commit
        assert tested == landing.commit or landing.commit not in tips
        assert ci_batch > 1 or tested == landing.commit
        assert process.run(rig.git, "rev-parse", tested + "^{tree}") in rig.ci.passed
        assert not faults_in(rig.files(tested))
        assert landing.submission == submissions[task].commit in rig.reviewer.shipped
        assert landing in rig.recorded
        changed = process.run(rig.git, "diff", "--name-only", f"{landing.commit}^!").split()
        assert task in changed and set(changed) <= set(files_of(task, kinds[task]))

    landed = {kinds[task] for task in landings}
    conflicts_with = {"conflicting": "conflicting", "remover": "caller", "caller": "remover"}
    for task, kind in kinds.items():
        if kind in ("red", "objected", "silent"):
            assert task not in landings
        elif task not in landings:
            assert conflicts_with.get(kind) in landed, (task, kind, outcomes[task])
            assert not isinstance(outcomes[task], Failed)
    assert len(rig.ci.passed) == len(set(rig.ci.passed))
    assert len(rig.reviewer.requests) == len({asked.task_id for asked in rig.reviewer.requests})
