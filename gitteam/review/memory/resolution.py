"""Narrows the review that follows a conflict to what its reviewer has not read. It blocks."""

from dataclasses import replace

from gitteam.git.repo import Repo
from gitteam.review.base import Review, ReviewRequest
from gitteam.review.change.diff import read_changes
from gitteam.review.memory.patches import diff_digest, left_note, patches_since, replay

_NOTE = (
    "Since the last review the change was merged with the target, and a conflict was resolved. "
    "The diff shows only the resolution, and any other edit made since. Check that what each side "
    "meant is kept, once, and that the two work together."
)


def narrowed_after_conflict(
    repo: Repo, request: ReviewRequest, earlier: Review, earlier_base: str
) -> ReviewRequest:
    """Leave the request as it is unless what `earlier` reviewed conflicts with the new base."""
    objected_to_all = earlier.verdict != "SHIP" and not earlier.findings
    if earlier_base == request.base or earlier.verdict == "REWORK" or objected_to_all:
        return request
    replayed = replay(repo, earlier_base, earlier.commit, request.base)
    if not replayed or replayed.is_clean:
        return request
    before = {each.path: each for each in read_changes(repo, earlier_base, earlier.commit)}
    changes = read_changes(repo, request.base, request.head)
    was_read = before.keys() - {each.file for each in earlier.skipped}
    if earlier.verdict == "SHIP":
        earlier = replace(earlier, findings=())
    was_read -= {finding.file for finding in earlier.findings}  # Those are checked in full.
    patches, edited = {}, []
    for change in changes:
        if change.path not in was_read:
            continue
        is_same = diff_digest(change) == diff_digest(before[change.path])
        if is_same and change.path not in replayed.conflicts:
            patches[change.path] = ""
        else:
            edited.append(change)
    patches |= patches_since(repo, replayed, request.head, edited)
    notes = [*request.notes, _NOTE]
    if left := before.keys() - {change.path for change in changes}:
        notes.append(left_note(left))
    return replace(request, notes=tuple(notes), earlier=earlier, patches=patches)
