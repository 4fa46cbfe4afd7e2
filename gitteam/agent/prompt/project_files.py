"""Reads the project's files that go into prompts, from the checkout or from a trusted commit."""

import os
from dataclasses import dataclass

from gitteam.git.index import is_ignored
from gitteam.git.objects import read_path, tree_paths
from gitteam.git.repo import Repo


def as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


@dataclass(frozen=True)
class ProjectFiles:
    repo: Repo
    commit: str | None = None

    def read(self, path: str, *, may_be_ignored: bool = True) -> str | None:
        """Return the file's text, or None if it is missing.

        An agent can commit a link, so a link to an ignored or outside file counts as missing.
        """
        if not self.commit:
            return self._from_checkout(path, may_be_ignored)
        if path.startswith("../"):
            return None
        kind, data = read_path(self.repo.git, self.commit, path)
        return as_text(data) if kind == "blob" else None

    def names_in(self, folder: str) -> list[str]:
        if self.commit:
            listed = tree_paths(self.repo.git, self.commit, f"{folder}/", recursive=False)
            return [path.rpartition("/")[2] for path in listed]
        return sorted(path.name for path in (self.repo.root / folder).glob("*"))

    def _from_checkout(self, path: str, may_be_ignored: bool) -> str | None:
        root = self.repo.root.resolve()
        if not os.path.isfile(root / path):
            return None
        real = (root / path).resolve()
        if not real.is_relative_to(root) or ".git" in real.relative_to(root).parts:
            return None
        must_not_be_ignored = real != root / path or not may_be_ignored
        if must_not_be_ignored and is_ignored(self.repo.git, real):
            return None
        return as_text(real.read_bytes())
