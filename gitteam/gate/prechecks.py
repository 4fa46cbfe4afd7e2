"""Checks a change for secrets, protected paths and scope, before CI or review. It blocks."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gitteam.config import Config
from gitteam.gate.candidate import Change
from gitteam.gate.leaks import LeakCheck
from gitteam.git.config import hooks_paths
from gitteam.git.diffs import changed_files, changed_paths
from gitteam.git.history import merge_base
from gitteam.git.repo import Repo
from gitteam.path_patterns import path_patterns
from gitteam.secrets import Secrets
from gitteam.text import one_line

DEFAULT_PROTECT = (
    *(".gitteam", ".claude", ".github/workflows"),
    *(".husky", ".githooks", ".pre-commit-config.yaml", "lefthook*.yml", ".lefthook*"),
)
_MAX_PATHS_SHOWN = 20


@dataclass(frozen=True)
class PrecheckResult:
    files: frozenset[str]
    leaks: tuple[str, ...]
    approval_reasons: tuple[str, ...]
    reviewer_notes: tuple[str, ...]


@dataclass(frozen=True)
class Prechecks:
    repo: Repo
    config: Config
    secrets: Secrets

    def run(self, change: Change) -> PrecheckResult:
        submission = change.submission
        changed = changed_files(self.repo.git, change.fork, submission.commit)
        files = [file.path for file in changed]
        inside = _matching(submission.scope, files) if submission.scope else files
        reasons, notes = [], []
        if protected := _matching(self._protected_patterns, files):
            reasons.append(f"It changes protected paths: {format_paths(protected)}.")
        if outside := sorted(set(files) - set(inside)):
            scope, paths = ", ".join(submission.scope), format_paths(outside)
            notes.append(f"It changes files outside the task's scope ({scope}): {paths}.")
            if submission.strict_scope:
                reasons += notes
        if self.config.approve == "all":
            reasons.append('Every change needs approval here (approve = "all").')
        return PrecheckResult(
            files=frozenset(files),
            leaks=tuple(LeakCheck(self.repo, self.secrets).leaks(change, changed)),
            approval_reasons=() if submission.approved else tuple(reasons),
            reviewer_notes=(*notes, *self._partner_notes(change)),
        )

    @cached_property
    def _protected_patterns(self) -> tuple[str, ...]:
        if self.config.protect is not None:
            return self.config.protect
        root = self.repo.root
        folders = (Path(os.path.normpath(root / each)) for each in hooks_paths(self.repo.git))
        # A hook may be a link to a tracked script.
        linked = (Path(os.path.realpath(each)) for each in self.repo.hooks_folder().glob("*"))
        paths = (each for each in (*folders, *linked) if self.repo.common_dir not in each.parents)
        in_tree = (f"/{path.relative_to(root)}" for path in paths if root in path.parents)
        return (*DEFAULT_PROTECT, *in_tree)

    def _partner_notes(self, change: Change) -> Iterator[str]:
        if not change.submission.partner:
            return
        task_id, their_commit = change.submission.partner
        their_fork = merge_base(self.repo.git, change.fork, their_commit) or change.fork
        theirs = changed_paths(self.repo.git, their_fork, their_commit)
        yield f"It lands with task {task_id}, whose author wrote: {format_paths(theirs)}."
        ours = changed_paths(self.repo.git, their_commit, change.submission.commit)
        if edited := sorted(set(theirs) & set(ours)):
            yield (
                f"This task then changed what {task_id} wrote, in: {format_paths(edited)}. "
                f"Compare with commit {their_commit} and check that no test was weakened."
            )


def format_paths(paths: Sequence[str]) -> str:
    shown = ", ".join(one_line(path, 200) for path in paths[:_MAX_PATHS_SHOWN])
    hidden = len(paths) - _MAX_PATHS_SHOWN
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def _matching(patterns: Iterable[str], files: list[str]) -> list[str]:
    """Match without regard to letter case, as the file systems of macOS do."""
    spec = path_patterns(pattern.lower() for pattern in patterns)
    return [file for file in files if spec.match_file(file.lower())]
