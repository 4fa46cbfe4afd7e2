"""A person's own work: a worktree for a task, and a branch or a revert sent through the gate."""

import asyncio
import hashlib
import os
import re
import tempfile
from pathlib import Path

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.config import USER
from gitteam.errors import GitteamError
from gitteam.gate.base import Failed, GateOutcome, Returned
from gitteam.git import history, objects, refs, worktrees
from gitteam.git.drivers import FOLDER_VARIABLE
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir
from gitteam.team.lifecycle import claims
from gitteam.team.lifecycle.landing import BranchSubmission
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.task_hooks import TaskHooks
from gitteam.team.submissions.delivery import Delivery
from gitteam.workspace.files.staging import tree_of_checkout


def start_task(paths: TeamPaths, board: Board, task_id: str, name: str, tip: str) -> Path:
    """Claim a task and give it an ordinary worktree. Asking again gives the same one."""
    task = board.get(task_id)
    folder, branch = _persons_worktree(paths, task.id), paths.task_branch(task.id)
    if (task.status, task.owner, task.claimed_by) != ("in_progress", name, "person"):
        claims.claim_for_person(board, task.id, name)
    if not folder.is_dir():
        private_dir(folder.parent)
        start = None if paths.repo.branch_tip(branch) else tip
        git = paths.repo.tree_git_for(start or branch)
        worktrees.add_worktree(git, folder, branch, create_at=start)
    return folder


def branch_submission(
    paths: TeamPaths, board: Board, here: Repo, branch: str | None, tip: str
) -> BranchSubmission:
    """Describe what `gitteam submit` sends: a branch's commits, and a task's uncommitted work."""
    name = branch or here.current_branch() or "HEAD"
    commit = refs.commit_of(here.git, name)
    if not commit:
        raise GitteamError(f"There is no branch `{name}`.", "`git branch` lists the branches.")
    prefix = paths.task_branch("")
    task = board.tasks().get(name.removeprefix(prefix)) if name.startswith(prefix) else None
    if task and (folder := _persons_worktree(paths, task.id)).is_dir():
        commit = _with_uncommitted_work(paths, folder, task, commit)
    if history.is_ancestor(here.git, commit, tip):
        raise GitteamError(
            f"`{name}` has nothing that the target lacks.",
            "Commit your work on a branch of its own, then run `gitteam submit BRANCH`.",
        )
    message = _squashed_message(here, tip, commit, task.title if task else None)
    task_id = task.id if task else task_id_for(board, name)
    return BranchSubmission(task_id=task_id, commit=commit, message=message, own_task=not task)


def revert_submission(repo: Repo, board: Board, task_id: str, tip: str) -> BranchSubmission:
    task = board.get(task_id)
    if not (task.status == "completed" and task.landing):
        raise GitteamError(f"Task {task.id} has not landed.", "`gitteam task list` shows what has.")
    refuse_if_reopened(task)
    landed = task.landing.commit
    if not history.is_ancestor(repo.git, landed, tip):
        raise GitteamError(
            f"Commit {landed[:12]} of task {task.id} is not on the target.",
            f"It landed on `{task.landing.target}`: pass that with --target, or use `git revert`.",
        )
    original = history.read_commit(repo.git, landed)
    message = f'Revert "{original.subject}"\n\nThis reverts commit {landed}.'
    # With a fixed date it is the same commit each time, so a verdict or an approval holds.
    git = repo.git.with_env(GIT_AUTHOR_DATE=original.date, GIT_COMMITTER_DATE=original.date)
    commit = objects.commit_tree(git, f"{landed}^^{{tree}}", f"{message}\n", landed)
    revert_id = task_id_for(board, f"revert-{task.id}")
    order = f"Revert task {task.id}: take its commit back out, with the tests that came with it."
    return BranchSubmission(
        task_id=revert_id, commit=commit, message=message, base=landed, order=order
    )


def refuse_if_reopened(task: Task) -> None:
    """The board names only a task's last commit, and reverting that alone would leave the rest."""
    if task.pull and task.pull.reopened:
        raise GitteamError(
            f"Task {task.id} was revised in {task.pull.url}, so it has several commits.",
            "Revert them with `git revert`, or close or revert that pull request.",
        )


async def deliver_branch(
    branch: BranchSubmission,
    paths: TeamPaths,
    board: RunBoard,
    task_hooks: TaskHooks,
    delivery: Delivery,
) -> tuple[Task, GateOutcome]:
    """Send a person's commit through the gate, and record the outcome on its task."""
    # Nothing else may refer to the commit, and `git gc` must not remove it.
    ref = f"refs/gitteam/{paths.team}/offers/{branch.task_id}"
    await asyncio.to_thread(refs.set_refs, paths.repo.git, {ref: branch.commit})
    task = await board.submit_branch(branch)
    outcome: GateOutcome
    if why := await task_hooks.fire("TaskCompleted", task, USER, branch.commit):
        outcome = Returned("findings", f"A TaskCompleted hook says: {why}")
    else:
        outcome = await delivery.deliver(task)
    if isinstance(outcome, Returned):
        feedback = delivery.announce_return(task, outcome)
        await board.reject_branch(task, branch, outcome.text, feedback)
    elif isinstance(outcome, Failed):
        await board.reject_branch(task, branch, outcome.text, None)
    return await board.get(task.id), outcome


def _with_uncommitted_work(paths: TeamPaths, folder: Path, task: Task, head: str) -> str:
    """Commit the folder's files through a scratch index, leaving its own index and branch."""
    git = paths.repo.tree_git.at(folder).with_env(**{FOLDER_VARIABLE: str(folder)})
    with tempfile.TemporaryDirectory() as scratch:
        tree = tree_of_checkout(git, Path(scratch), files="all")
    for known in (head, task.submission):
        if known and objects.object_ids(git, f"{known}^{{tree}}") == [tree]:
            return known
    return objects.commit_tree(git, tree, f"{task.title}\n", head)


def _squashed_message(repo: Repo, tip: str, commit: str, title: str | None) -> str:
    """Join the messages of the branch's commits, under the task's title if there are several."""
    commits = history.log(repo.git, f"{tip}..{commit}", merges=False)
    messages = [each.message.strip() for each in reversed(commits) if each.message]
    if title and len(messages) != 1:
        messages = [title, *(message for message in messages if message != title)]
    return "\n\n".join(messages) or title or f"Merge {commit[:12]}"


def task_id_for(board: Board, name: str) -> str:
    """Derive a task id that stays the same until it lands, so reviews see earlier findings."""
    digest = hashlib.sha256(os.fsencode(f"{board.clone_id}:{name}")).hexdigest()[:4]
    stem = f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:40].strip('-') or 'branch'}-{digest}"
    tasks = board.tasks()
    ids = (stem if n == 1 else f"{stem}-{n}" for n in range(1, len(tasks) + 2))
    return next(id_ for id_ in ids if id_ not in tasks or tasks[id_].status != "completed")


def _persons_worktree(paths: TeamPaths, task_id: str) -> Path:
    """Return where the task's worktree is, or else where it belongs."""
    folders = [each / "people" / task_id for each in paths.workspace_folders]
    for folder in filter(Path.is_dir, folders):
        worktrees.reconnect_worktree(paths.repo.git, folder)
        return folder
    return folders[0]
