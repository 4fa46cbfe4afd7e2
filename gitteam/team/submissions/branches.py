"""A person's own work: a worktree for a task, and a branch or a revert sent through the gate."""

import asyncio
import hashlib
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.board.transitions import Action
from gitteam.config import USER
from gitteam.errors import GitteamError, Refused
from gitteam.gate.base import Failed, GateOutcome, Returned
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir
from gitteam.team.state.context import Context
from gitteam.team.state.task_hooks import fire_task_hook
from gitteam.team.submissions.delivery import deliver, sent_back


@dataclass(frozen=True, kw_only=True)
class BranchSubmission:
    """A commit that a person wants landed."""

    task_id: str
    commit: str
    message: str
    base: str | None = None
    own_task: bool = True
    """The task exists only to carry this commit, so it does not stay open when that fails."""


def start_task(paths: TeamPaths, board: Board, task_id: str, name: str, tip: str) -> Path:
    """Claim a task and give it an ordinary worktree. Asking again gives the same one."""
    task = board.get(task_id)
    folder, branch = private_dir(_people_folder(paths)) / task.id, paths.task_branch(task.id)
    if (task.status, task.owner, task.claimed_by) != ("in_progress", name, "person"):
        board.apply(task.id, "claim", by=name, owner=name, claimed_by="person")
    if not folder.is_dir():
        start = (
            [str(folder), branch]
            if paths.repo.branch_tip(branch)
            else ["-b", branch, str(folder), tip]
        )
        paths.repo.tree_git.run("worktree", "add", "--quiet", "--force", *start)
    return folder


def branch_offer(
    paths: TeamPaths, board: Board, here: Repo, branch: str | None, tip: str
) -> BranchSubmission:
    """In a task's worktree, uncommitted work is part of the offer; elsewhere, only commits are."""
    name = branch or here.current_branch() or "HEAD"
    commit = here.git.commit_of(name)
    if not commit:
        raise GitteamError(f"There is no branch `{name}`.", "`git branch` lists the branches.")
    task = board.tasks().get(name.removeprefix(paths.task_branch("")))
    task = task if name.startswith(paths.task_branch("")) else None
    if task and (folder := _people_folder(paths) / task.id).is_dir():
        commit = _with_uncommitted_work(paths, folder, task, commit)
    if here.git.is_ancestor(commit, tip):
        raise GitteamError(
            f"`{name}` has nothing that the target lacks.",
            "Commit your work on a branch of its own, then run `gitteam submit BRANCH`.",
        )
    message = _squashed_message(here, tip, commit, task.title if task else None)
    if task:
        return BranchSubmission(task_id=task.id, commit=commit, message=message, own_task=False)
    return BranchSubmission(task_id=_open_id(board, name), commit=commit, message=message)


def revert_offer(repo: Repo, board: Board, task_id: str, tip: str) -> BranchSubmission:
    task = board.get(task_id)
    if not (task.status == "completed" and task.landing):
        raise GitteamError(f"Task {task.id} has not landed.", "`gitteam task list` shows what has.")
    landed = task.landing.commit
    if not repo.git.is_ancestor(landed, tip):
        raise GitteamError(
            f"Commit {landed[:12]} of task {task.id} is not on the target.",
            f"It landed on `{task.landing.target}`: pass that with --target, or use `git revert`.",
        )
    subject, date = repo.git.run("log", "-1", "--format=%s%n%cI", landed).splitlines()
    message = f'Revert "{subject}"\n\nThis reverts commit {landed}.'
    # With a fixed date it is the same commit each time, so a verdict or an approval holds.
    git = repo.git.with_env(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
    commit = git.run("commit-tree", f"{landed}^^{{tree}}", "-p", landed, "-m", message)
    return BranchSubmission(
        task_id=_open_id(board, f"revert-{task.id}"), commit=commit, message=message, base=landed
    )


async def submit_offer(context: Context, offer: BranchSubmission) -> tuple[Task, GateOutcome]:
    task = await asyncio.to_thread(_put_in_review, context.paths, context.board, offer)
    outcome: GateOutcome
    if why := await fire_task_hook(context, "TaskCompleted", task, USER, commit=offer.commit):
        outcome = Returned("findings", f"A TaskCompleted hook says: {why}")
    else:
        outcome = await deliver(context, task)
    if isinstance(outcome, Returned | Failed):
        changes = sent_back(context, task, outcome) if isinstance(outcome, Returned) else {}
        action: Action = "cancel" if offer.own_task else "send_back"
        await context.apply(task, action, reason=outcome.text, **changes)
    return await context.task(task.id), outcome


def _put_in_review(paths: TeamPaths, board: Board, offer: BranchSubmission) -> Task:
    title, _, body = offer.message.partition("\n")
    task = board.tasks().get(offer.task_id)
    task = task or board.add(Task(id=offer.task_id, title=title, body=body))[0]
    if task.claimed_by == "run" and task.status in ("in_progress", "in_review"):
        raise Refused(
            f"{task.owner} has task {task.id}.", f"`gitteam task release {task.id}` frees it."
        )
    # Nothing else may refer to the commit, and `git gc` must not take it.
    paths.repo.git.run("update-ref", f"refs/gitteam/{paths.team}/offers/{task.id}", offer.commit)
    if task.status == "in_review" and task.submission == offer.commit:
        return task
    by = task.owner if task.claimed_by == "person" and task.owner else USER
    if task.status in ("cancelled", "parked"):
        task = board.apply(task.id, "retry", by=by)
    if task.status == "in_review":
        task = board.apply(task.id, "send_back", by=by)
    if task.status != "in_progress":
        task = board.apply(task.id, "claim", by=by, owner=by, claimed_by="person")
    return board.apply(
        task.id,
        "submit",
        by=by,
        title=title if offer.own_task else task.title,
        body=body if offer.own_task else task.body,
        feedback="",
        reason="",
        decision=None,
        landing=None,
        submission=offer.commit,
        base=offer.base or task.base,
        summary=offer.message,
        rounds=task.rounds + 1,
    )


def _with_uncommitted_work(paths: TeamPaths, folder: Path, task: Task, head: str) -> str:
    """Built in a scratch index, so the person's own index and branch stay as they are."""
    with tempfile.TemporaryDirectory() as scratch:
        git = paths.repo.tree_git.at(folder).with_env(GIT_INDEX_FILE=os.path.join(scratch, "index"))
        git.run("read-tree", head)
        git.run("add", "--all")
        tree = git.run("write-tree")
    for known in (head, task.submission):
        if known and git.optional("rev-parse", f"{known}^{{tree}}") == tree:
            return known
    return git.run("commit-tree", tree, "-p", head, "-m", task.title)


def _squashed_message(repo: Repo, tip: str, commit: str, title: str | None) -> str:
    """One commit keeps its message. Several keep the first one's, with the rest beneath it."""
    messages = repo.git.fields(
        "log", "-z", "--reverse", "--no-merges", "--format=%B", f"{tip}..{commit}"
    )
    messages = [message.strip() for message in messages]
    if title and len(messages) != 1:
        messages = [title, *(message for message in messages if message != title)]
    return "\n\n".join(messages) or title or f"Merge {commit[:12]}"


def _open_id(board: Board, name: str) -> str:
    """The same name gets the same task until it lands, so a later round sees earlier findings."""
    digest = hashlib.sha256(os.fsencode(f"{board.clone_id}:{name}")).hexdigest()[:4]
    stem = f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:40].strip('-') or 'branch'}-{digest}"
    tasks = board.tasks()
    ids = (stem if n == 1 else f"{stem}-{n}" for n in range(1, len(tasks) + 2))
    return next(id_ for id_ in ids if id_ not in tasks or tasks[id_].status != "completed")


def _people_folder(paths: TeamPaths) -> Path:
    return paths.workspaces / "people"
