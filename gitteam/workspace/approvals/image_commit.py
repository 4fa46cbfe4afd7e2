"""Picks the commit from which Docker builds the image. A build has an open route out."""

from collections.abc import Sequence

from gitteam.git.objects import object_ids
from gitteam.git.repo import Repo
from gitteam.sandbox.docker.image.choice import build_inputs
from gitteam.workspace.approvals.record import Approved
from gitteam.workspace.approvals.refusals import IMAGE_SUBJECT, image_refusal
from gitteam.workspace.approvals.users_files import users_files
from gitteam.workspace.base import Refusal


def image_commit(
    repo: Repo, target: str | None, approved: Approved, manifests: Sequence[str]
) -> tuple[str, Refusal | None]:
    """Take the target's tip, unless its build reads files that agents changed. This blocks.

    In that case take the commit that was approved last, or else the user's own files.
    """
    own = users_files(repo, target)
    if not own or own.commit == own.tip:
        return own.tip if own else "", None
    names = [each.split()[-1] for each in approved.setups if each.startswith(IMAGE_SUBJECT)]
    trusted = [*filter(None, object_ids(repo.git, *names[-1:])), own.commit]
    wanted = build_inputs(repo, manifests, own.tip)
    if any(build_inputs(repo, manifests, each) == wanted for each in trusted):
        return own.tip, None
    return trusted[0], image_refusal(own.tip, trusted[0])
