"""What code can tell about a change before any model or test sees it. Every call blocks."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from gitteam.config import Config
from gitteam.gate.candidate import Change
from gitteam.git.command import GitFailed
from gitteam.git.config import hooks_paths
from gitteam.git.diffs import changed_paths, patch_without_context
from gitteam.git.objects import read_blob
from gitteam.git.repo import Repo
from gitteam.secrets import Secrets
from gitteam.text import one_line

DEFAULT_PROTECT = (
    *(".gitteam", ".claude", ".github/workflows"),
    *(".husky", ".githooks", ".pre-commit-config.yaml", "lefthook*.yml", ".lefthook*"),
)
_FILES_NAMED = 20
_KEY_LINE = re.compile(r"^\s*([A-Za-z0-9+/]{60,80}=*)\s*$", re.MULTILINE)
_KEY_BODY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)-----END", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Screening:
    leaks: tuple[str, ...] = ()
    needs_approval: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """For the reviewer."""


class Screen:
    def __init__(self, repo: Repo, config: Config, secrets: Secrets) -> None:
        self._repo = repo
        self._config = config
        self._secrets = secrets

    def inspect(self, change: Change) -> Screening:
        submission = change.submission
        files = changed_paths(self._repo.git, change.fork, submission.commit)
        protected = _matching(self._protected, files)
        inside = _matching(submission.scope, files) if submission.scope else files
        outside = sorted(set(files) - set(inside))

        reasons, notes = [], []
        if protected:
            reasons.append(f"It changes protected paths: {listed(protected)}.")
        if outside:
            scope = ", ".join(submission.scope)
            notes.append(f"It changes files outside the task's scope ({scope}): {listed(outside)}.")
            reasons += notes if submission.strict_scope else []
        if self._config.approve == "all":
            reasons.append('Every change needs approval here (approve = "all").')
        return Screening(
            leaks=tuple(self._leaks(change)),
            needs_approval=() if submission.approved else tuple(reasons),
            notes=(*notes, *self._partner_notes(change)),
        )

    @cached_property
    def _protected(self) -> tuple[str, ...]:
        if self._config.protect is not None:
            return self._config.protect
        root = self._repo.root
        folders = (Path(os.path.normpath(root / each)) for each in hooks_paths(self._repo.git))
        in_tree = (f"/{path.relative_to(root)}" for path in folders if root in path.parents)
        return (*DEFAULT_PROTECT, *in_tree)

    def _partner_notes(self, change: Change) -> Iterator[str]:
        if not change.submission.partner:
            return
        task_id, first = change.submission.partner
        theirs = changed_paths(self._repo.git, change.fork, first, from_merge_base=True)
        yield f"It lands with task {task_id}, whose author wrote: {listed(theirs)}."
        ours = changed_paths(self._repo.git, first, change.submission.commit)
        if edited := sorted(set(theirs) & set(ours)):
            yield (
                f"This task then changed what {task_id} wrote, in: {listed(edited)}. "
                f"Compare with commit {first} and check that no test was weakened."
            )

    def _leaks(self, change: Change) -> Iterator[str]:
        submission = change.submission
        if kind := self._secrets.find(submission.message):
            yield f"the commit message holds {kind}"
        patch = patch_without_context(self._repo.git, change.fork, submission.commit)
        for file, added in _added_text(patch):
            if kind := self._secrets.find(file) or self._secrets.find(added):
                yield f"{self._secrets.redact(file)} holds {kind}"
            elif self._replaces_a_key(submission.commit, file, added):
                yield f"{file} holds a private key"

    def _replaces_a_key(self, commit: str, file: str, added: str) -> bool:
        """A new key in the place of an old one leaves the header line as it was."""
        if not (new_lines := _KEY_LINE.findall(added)):
            return False
        try:
            keys = _KEY_BODY.findall(os.fsdecode(read_blob(self._repo.git, f"{commit}:{file}")))
        except GitFailed:
            return False
        return any(line in key for key in keys for line in new_lines)


def listed(files: Iterable[str]) -> str:
    names = [one_line(file, 200) for file in files]
    more = f" and {len(names) - _FILES_NAMED} more" if len(names) > _FILES_NAMED else ""
    return ", ".join(names[:_FILES_NAMED]) + more


def _matching(patterns: Iterable[str], files: list[str]) -> list[str]:
    """Letter case is ignored, as it is by the file systems of macOS."""
    spec = GitIgnoreSpec.from_lines(pattern.lower().removeprefix("./") for pattern in patterns)
    return [file for file in files if spec.match_file(file.lower())]


def _added_text(patch: bytes) -> Iterator[tuple[str, str]]:
    """Each file with its new lines. A line that only moved was in the repository already."""
    moved = {line.strip() for line in re.findall(rb"\n-(.*)", patch)}
    for section in patch.removeprefix(b"diff --git ").split(b"\ndiff --git "):
        header, _, hunks = section.partition(b"\n@@")
        # An empty or renamed file has no `+++` line.
        file = header.partition(b"\n+++ ")[2].rstrip(b"\t") or header.partition(b"\n")[0]
        lines = re.findall(rb"\n\+(.*)", hunks)
        added = b"\n".join(line for line in lines if line.strip() not in moved)
        yield os.fsdecode(file), added.decode(errors="ignore")
