"""Reads the project's files that go into prompts, from the checkout or from a trusted commit."""

import os
from dataclasses import dataclass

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
        data = self._from_commit(path) if self.commit else self._from_checkout(path, may_be_ignored)
        return None if data is None else as_text(data)

    def names_in(self, folder: str) -> list[str]:
        if self.commit:
            listed = self.repo.git.fields("ls-tree", "-z", "--name-only", self.commit, f"{folder}/")
            return [path.rpartition("/")[2] for path in listed]
        return sorted(path.name for path in (self.repo.root / folder).glob("*"))

    def _from_commit(self, path: str) -> bytes | None:
        if path.startswith("../"):
            return None
        name = os.fsencode(f"{self.commit}:{path}\n")
        output = self.repo.git.raw("cat-file", "--batch", "--follow-symlinks", stdin=name)
        header, _, body = output.partition(b"\n")
        return body[:-1] if header.split()[-2] == b"blob" else None

    def _from_checkout(self, path: str, may_be_ignored: bool) -> bytes | None:
        root = self.repo.root.resolve()
        if not os.path.isfile(root / path):
            return None
        real = (root / path).resolve()
        if not real.is_relative_to(root) or ".git" in real.relative_to(root).parts:
            return None
        must_not_be_ignored = real != root / path or not may_be_ignored
        if (
            must_not_be_ignored
            and self.repo.git.attempt("check-ignore", "-q", str(real)).returncode == 0
        ):
            return None
        return real.read_bytes()
