"""Reads the project's rules for reviews from a commit that the change cannot alter."""

import hashlib
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from gitteam.agent.prompt.instructions import Instructions, section
from gitteam.agent.prompt.project_text import ProjectText
from gitteam.agent.prompt.skills import load_skills
from gitteam.git.index import attribute_values
from gitteam.git.repo import Repo
from gitteam.workspace.reading.commit_files import objects_git

_GENERATED = "linguist-generated"


class ProjectRules:
    """Every call blocks."""

    def __init__(self, repo: Repo, commit: str) -> None:
        self.commit = commit
        self._repo = repo
        self._project = ProjectText.of(repo, commit)
        self._instructions = Instructions(self._project)

    def for_reviewers(self, paths: Sequence[str]) -> str:
        """Return the `REVIEW.md` files that apply. Every agent gets the other instructions."""
        found = self._instructions.above(paths, "REVIEW.md")
        return "\n\n".join(section(path, text) for text, path in found.items())

    def digest(self, paths: Sequence[str]) -> str:
        """Hash all the instructions that a reviewer of these files gets."""
        general, nested = self._instructions.general(), self._instructions.for_paths(paths)
        rules = repr((general, nested, self.for_reviewers(paths)))
        return hashlib.sha256(rules.encode()).hexdigest()

    def skills(self, names: Collection[str]) -> list[str]:
        skills = load_skills(self._project).values() if names else ()
        return [skill.body for skill in skills if skill.name in names]

    def generated(self, paths: Collection[str]) -> set[str]:
        """Return those of the paths that `.gitattributes` marks as generated."""
        names = {up / ".gitattributes" for path in paths for up in PurePosixPath(path).parents}
        files = {name: data for name in names if (data := self._project.files.read(str(name)))}
        if not any(_GENERATED.encode() in data for data in files.values()):
            return set()
        # Before version 2.40, git cannot read attributes from a commit.
        with tempfile.TemporaryDirectory(prefix="gitteam-attributes-") as folder:
            for name, data in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(data)
            git = objects_git(self._repo).at(Path(folder)).with_env(GIT_WORK_TREE=folder)
            values = attribute_values(git, _GENERATED, paths)
        return {path for path, value in values.items() if value in ("set", "true")}
