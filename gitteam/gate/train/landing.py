"""Lands what is ready: it records each change's proof, and then moves the target once."""

from dataclasses import replace

from gitteam.board.task import Landing
from gitteam.gate.base import GateOutcome, Landed, Lander, LandResult, TargetMoved
from gitteam.gate.train.batch import Batch
from gitteam.gate.train.entry import TrainEntry

Results = dict[TrainEntry, GateOutcome | Exception]


def ready_to_land(lander: Lander, batches: list[Batch]) -> dict[TrainEntry, Landing]:
    """Return the proofs of the first batch if it is ready, and of ready ones that can join it."""
    ready: dict[TrainEntry, Landing] = {}
    for batch in batches[: lander.batches_per_move]:
        proofs = batch.proofs(lander.target)
        if not proofs or (ready and any(entry.must_go_alone for entry in (*ready, *batch.members))):
            break
        ready.update(zip(batch.members, proofs, strict=True))
    return ready


async def land_batch(lander: Lander, members: list[TrainEntry], proofs: list[Landing]) -> Results:
    """Land all members or none. Return the results of those that are to leave the train."""
    held = await _record_proofs(members, proofs)
    if held or any(member.withdrawn for member in members):
        return held
    result: LandResult | Exception
    try:
        result = await lander.land(replace(proofs[-1], parent=proofs[0].parent))
    except Exception as error:
        result = error
    if isinstance(result, TargetMoved):
        return {}
    if len(members) == 1:
        return {members[0]: result}
    if isinstance(result, Landed):
        return {member: Landed(proof) for member, proof in zip(members, proofs, strict=True)}
    # The cause may lie in one member, such as a file that the user is editing.
    for member in members:
        member.must_go_alone = True
        member.drop_candidate()
    return {}


async def _record_proofs(members: list[TrainEntry], proofs: list[Landing]) -> Results:
    """Return the members that may not land. All are asked, so that one retest is enough."""
    held: Results = {}
    for member, proof in zip(members, proofs, strict=True):
        try:
            if hold := await member.before_landing(proof):
                held[member] = hold
        except Exception as error:
            held[member] = error
    return held
