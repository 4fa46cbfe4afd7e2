"""Finds the hooks that the user's own `git commit` would run, and the settings that they read."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gitteam.git.config import list_settings, version
from gitteam.git.drivers import is_true
from gitteam.git.project_files import CheckoutFiles
from gitteam.git.repo import Repo
from gitteam.secrets import Secrets

EVENTS = ("pre-commit", "prepare-commit-msg", "commit-msg")
_EVENTS_NOT_RUN = ("post-commit", "reference-transaction")
_FIRST_GIT_WITH_HOOKS_IN_CONFIG = (2, 54)
# git's sample hooks and git-secrets read these sections.
_HOOK_SECTIONS = ("hooks.", "secrets.")
_WITHHELD_KEY = re.compile(
    r"(credential|filter|http|include|includeif|url)\..*|core\.(hookspath|worktree|bare|.*file)"
    r"|.*\.[^.]*(token|passw|secret|key|auth|url|webhook)[^.]*"
)
_LARGEST_SCRIPT_BYTES = 1 << 20


@dataclass(frozen=True)
class Hook:
    event: str
    name: str
    """Messages call it this."""
    command: str = ""
    """This is set for a hook that git's config defines. Others are files in the hooks folder."""


@dataclass(frozen=True)
class CommitHooks:
    folder: Path
    path_in_checkout: str | None
    """Hooks in the checkout may call files beside them, so they run from the same path."""
    hooks: tuple[Hook, ...]
    """They run in this order."""
    not_run: tuple[Hook, ...]
    settings: tuple[tuple[str, str], ...]
    """The hooks read these settings of the user's, none of which looks like a credential."""
    sign_off: bool
    problem: str
    """This is set if `core.hooksPath` leads nowhere."""

    @property
    def remarks(self) -> list[str]:
        return [
            f"gitteam does not run the {each.event} hook ({each.name})." for each in self.not_run
        ]


def find_hooks(repo: Repo) -> CommitHooks:
    folder = Path(os.path.normpath(repo.hooks_folder()))
    in_checkout = folder.is_relative_to(repo.root) and not folder.is_relative_to(repo.common_dir)
    path_in_checkout = str(folder.relative_to(repo.root)) if in_checkout else None
    settings = list_settings(repo.git, ".")
    files = CheckoutFiles(repo.root)

    def is_left_out(script: Path) -> bool:
        """A sparse checkout may lack a committed hook, which every workspace has."""
        if not script.is_relative_to(repo.root) or not in_checkout or script.exists():
            return False
        return files.read(str(script.relative_to(repo.root))) is not None

    def hooks_for(event: str) -> list[Hook]:
        found = _hooks_in_config(repo, settings, event)
        if script := _script_of(folder, event, is_left_out):
            name = script.relative_to(repo.root) if script.is_relative_to(repo.root) else script
            found.append(Hook(event, str(name)))
        return found

    problem = ""
    is_missing = not folder.exists() and folder != repo.common_dir / "hooks"
    if is_missing and not any(is_left_out(folder / event) for event in EVENTS):
        problem = f"core.hooksPath names {folder}, which does not exist, so no commit hook runs."
    hooks = tuple(hook for event in EVENTS for hook in hooks_for(event))
    return CommitHooks(
        folder=folder,
        path_in_checkout=path_in_checkout,
        hooks=hooks,
        not_run=tuple(hook for event in _EVENTS_NOT_RUN for hook in hooks_for(event)),
        settings=_settings_for_hooks(folder, settings) if hooks else (),
        sign_off=is_true(dict(settings).get("format.signoff")),
        problem=problem,
    )


def _script_of(folder: Path, event: str, is_left_out: Callable[[Path], bool]) -> Path | None:
    """Return the script that does the work of a hook, or None if there is no work to do."""
    script = folder / event
    if not (script.is_file() and os.access(script, os.X_OK)):
        return script if is_left_out(script) else None
    if folder.name == "_" and (folder / "h").exists():
        # husky installs every hook here, and each runs the project's script, if it has one.
        script = folder.parent / event
        return script if script.exists() or is_left_out(script) else None
    # git-lfs only updates file permissions after a commit.
    is_lfs = event == "post-commit" and _text_of(script).endswith('git lfs post-commit "$@"\n')
    return None if is_lfs else script


def _hooks_in_config(repo: Repo, settings: list[tuple[str, str]], event: str) -> list[Hook]:
    last = dict(settings)
    keys = (key for key, value in settings if value == event)
    names = [key.removesuffix(".event") for key in keys if re.fullmatch(r"hook\..+\.event", key)]
    if not names or version(repo.git) < _FIRST_GIT_WITH_HOOKS_IN_CONFIG:
        return []
    return [
        Hook(event, name, last.get(f"{name}.command", "false"))
        for name in dict.fromkeys(names)
        if is_true(last.get(f"{name}.enabled", "true"))
    ]


def _settings_for_hooks(
    folder: Path, settings: list[tuple[str, str]]
) -> tuple[tuple[str, str], ...]:
    """Pick the settings whose keys appear in the hooks' files."""
    scripts = folder.parent if folder.name == "_" else folder
    text = "".join(map(_text_of, [*scripts.glob("*"), *scripts.glob("*/*")])).lower()
    wanted = (
        (key, value)
        for key, value in settings
        if key.startswith(_HOOK_SECTIONS) or key.lower() in text
    )
    return tuple(setting for setting in wanted if not _may_be_a_credential(*setting))


def _may_be_a_credential(key: str, value: str) -> bool:
    return bool(_WITHHELD_KEY.fullmatch(key)) or "://" in value or Secrets().redact(value) != value


def _text_of(path: Path) -> str:
    is_readable = path.is_file() and os.access(path, os.R_OK)
    if not is_readable or path.stat().st_size > _LARGEST_SCRIPT_BYTES:
        return ""
    return path.read_text(errors="replace")
