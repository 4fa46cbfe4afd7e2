"""Describes how a project says that its image is built."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gitteam.errors import GitteamError
from gitteam.git.project_files import ProjectFiles


@dataclass(frozen=True)
class Recipe:
    """Paths are relative to the repository's root."""

    path: str
    """This is the file that messages name."""
    dockerfile: str
    """This is the Dockerfile's text."""
    context: str = "."
    args: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    """A value may refer to one of the image's variables, as in `${PATH}`."""
    warning: str = field(default="", compare=False)


def read_text(files: ProjectFiles, path: str) -> str:
    content = files.read(path)
    if content is None:
        raise GitteamError(f"The project has no {path}.", "Add it, or set `image`.")
    return content.decode("utf-8-sig", errors="replace")
