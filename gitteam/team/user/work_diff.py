"""The patch of a task's work so far, or of what a run landed, with secrets masked.

It only reads, so it can run beside the team. All calls block.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.config import load_config
from gitteam.errors import Refused
from gitteam.git import diffs, history, objects, refs
from gitteam.git.command import Git
from gitteam.paths import TeamPaths
from gitteam.secrets import Secrets
from gitteam.secrets.patches import holds_secret, masked_patch
from gitteam.team.state.landed_runs import has_landed, last_landed_run, stretches
from gitteam.team.state.run_info import last_run
from gitteam.workspace.files.preview import Preview, previewing
from gitteam.workspace.files.slot_state import read_state
from gitteam.workspace.files.slots import Slots
from gitteam.workspace.reading.commit_files import objects_git

_BINARY = "\nGIT binary patch\n"


@dataclass(frozen=True)
class WorkDiff:
    """Its methods yield one file's patch at a time. `os.fsencode` gives a patch's exact bytes."""

    paths: TeamPaths
    tell: Callable[[str], None]
    """Takes what the person should know beside the patch."""
    exact: bool = False
    """Keep binary files, very large changes and bytes that are not UTF-8, for `git apply`."""

    def of_last_run(self, board: Board) -> Iterator[str]:
        run = last_landed_run(self.paths, board)
        if not run.is_latest:
            self.tell(f"The latest run has landed nothing. This is run {run.started.run}.")
        for start, end in stretches(run.commits):
            yield from self._patches(objects_git(self.paths.repo), start, end)

    def of_task(self, task: Task) -> Iterator[str]:
        git = objects_git(self.paths.repo)
        if task.landing and has_landed(self.paths, task):
            yield from self._patches(git, task.landing.parent, task.landing.commit)
            return
        with previewing(self.paths.repo) as preview:
            if work := self._unsaved_work(task, preview) or self._saved_work(task, preview):
                yield from self._patches(preview.with_objects(git), *work)

    def _unsaved_work(self, task: Task, preview: Preview) -> tuple[str, str] | None:
        """Return the base and the tree of the files in the task's workspace, if it has one."""
        branch = self.paths.task_branch(task.id)
        for slots in Slots.everywhere(self.paths):
            for folder, state in slots.states().items():
                if not (state.branch == branch and state.unsaved and (folder / "tree").is_dir()):
                    continue
                tree, left_out = preview.tree_of_slot(folder, state)
                # Meanwhile the work may have been saved, for a merge or to reuse the folder.
                now = read_state(folder)
                if now and now.unsaved and (now.branch, now.base) == (branch, state.base):
                    for name in left_out:
                        self.tell(f"Left out {name}, which is too large or not a readable file.")
                    return state.base, tree
        return None

    def _saved_work(self, task: Task, preview: Preview) -> tuple[str, str] | None:
        repo = self.paths.repo
        head = repo.branch_tip(self.paths.task_branch(task.id)) or task.submission
        if not head:
            return None
        if not refs.commit_of(repo.git, head):
            raise Refused(
                f"The work of {task.id}, commit {head[:12]}, is not in this clone.",
                "Run `gitteam diff` in the clone that worked on it.",
            )
        run = last_run(self.paths)
        target = (run and run.target) or repo.default_branch()
        known = (task.base, repo.branch_tip(target) if target else None)
        base = history.merge_base(repo.git, head, *filter(None, known))
        if not base:
            raise Refused(f"The work of {task.id} shares no history with the target.")
        folders = (each / "people" / task.id for each in self.paths.workspace_folders)
        folder = next((each for each in folders if each.is_dir()), None)
        if folder and task.claimed_by == "person":
            return base, preview.tree_of_persons_folder(folder)
        return base, head

    def _patches(self, git: Git, old: str, new: str) -> Iterator[str]:
        root = self.paths.repo.root
        secrets = Secrets.from_config(load_config(root), root, trusted=old)
        if not self.exact:
            for *_, text in diffs.file_patches(git, old, new, ()):
                yield masked_patch(text, secrets)
            return
        for file, patch in diffs.exact_patches(git, old, new):
            text, is_binary, data = os.fsdecode(patch).partition(_BINARY)
            if not is_binary:
                yield masked_patch(text, secrets)
            elif not self._hides_secret(git, file, secrets):
                yield masked_patch(text, secrets) + _BINARY + data

    def _hides_secret(self, git: Git, file: diffs.ChangedFile, secrets: Secrets) -> bool:
        if file.new_blob and holds_secret(objects.read_blob(git, file.new_blob), secrets):
            self.tell(secrets.redact(f"Left out the binary file {file.path}: it holds a secret."))
            return True
        return False
