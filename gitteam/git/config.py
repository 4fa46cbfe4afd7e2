"""git's version and settings."""

import re
from typing import Literal

from gitteam.git.command import Git
from gitteam.git.process import fields, optional, run

GITTEAM_IDENTITY = ("user.name=gitteam", "user.email=gitteam@localhost")


def version_text(git: Git) -> str:
    return run(git, "version")


def version(git: Git) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version_text(git))[:3])


def set_config(git: Git, key: str, value: str) -> None:
    run(git, "config", key, value)


def list_settings(git: Git, pattern: str, *source: str) -> list[tuple[str, str]]:
    """List each value of each key that matches, in git's order. A key with no value is "true"."""
    listing = optional(git, "config", "-z", *source, "--get-regexp", pattern) or ""
    entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def matching_settings(git: Git, pattern: str, *source: str) -> dict[str, str]:
    """Return the value in force for each key that matches."""
    return dict(list_settings(git, pattern, *source))


def submodule_paths(git: Git, commit: str) -> dict[str, str]:
    """Return the path of each submodule that the commit declares, by its name."""
    found = matching_settings(git, r"^submodule\..*\.path$", f"--blob={commit}:.gitmodules")
    return {key.removeprefix("submodule.").removesuffix(".path"): found[key] for key in found}


def hooks_paths(git: Git) -> list[str]:
    """Return the user's values of core.hooksPath. The last one is in force."""
    # git lists gitteam's own value, which turns hooks off, after those.
    return fields(git, "config", "-z", "--type=path", "--get-all", "core.hooksPath")[:-1]


def signs_commits(git: Git) -> bool:
    return run(git, "config", "--type=bool", "--default=false", "commit.gpgSign") == "true"


def identity(git: Git, who: Literal["AUTHOR", "COMMITTER"]) -> str | None:
    """Return `Name <email>` as a new commit would have it, or None if git does not know them."""
    with_date = optional(git, "var", f"GIT_{who}_IDENT")
    return with_date.rsplit(" ", 2)[0] if with_date else None
