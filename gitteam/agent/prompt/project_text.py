"""Reads the project's files that go into prompts, from the checkout or from a trusted commit."""

from dataclasses import dataclass

from gitteam.git.index import is_ignored
from gitteam.git.project_files import CheckoutFiles, CommittedFiles, ProjectFiles
from gitteam.git.repo import Repo


def as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


@dataclass(frozen=True)
class ProjectText:
    repo: Repo
    files: ProjectFiles

    @classmethod
    def of(cls, repo: Repo, commit: str | None = None) -> "ProjectText":
        return cls(repo, CommittedFiles(repo.git, commit) if commit else CheckoutFiles(repo.root))

    def read(self, path: str, *, may_be_ignored: bool = True) -> str | None:
        """Return the file's text, or None if it is missing.

        An agent can commit a link, so a link to an ignored or outside file counts as missing.
        """
        if real := self.files.on_disk(path):
            root = self.repo.root.resolve()
            if not real.is_relative_to(root) or ".git" in real.relative_to(root).parts:
                return None
            must_not_be_ignored = real != root / path or not may_be_ignored
            if must_not_be_ignored and is_ignored(self.repo.git, real):
                return None
        data = self.files.read(path)
        return None if data is None else as_text(data)

    def names_in(self, folder: str) -> list[str]:
        paths = self.files.files_under(folder)
        return sorted({path.removeprefix(f"{folder}/").partition("/")[0] for path in paths})
