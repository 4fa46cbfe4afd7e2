"""Keeps a node's copy of the repository and the user's branch up to date. All calls block."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.config import set_config
from gitteam.git.index import submodule_commits, untracked_files
from gitteam.git.objects import unpack
from gitteam.git.refs import list_refs, move_ref, newest_tips, rev_parse, set_refs
from gitteam.git.repo import Repo, init_repository
from gitteam.git.worktrees import force_detached_checkout, tracked_file_matches
from gitteam.storage import file_lock, private_dir, write_atomically
from gitteam.workspace.base import WorkspaceLost
from gitteam.workspace.environment.git_settings import GitSettings, config_text
from gitteam.workspace.files.commit_hooks import CommitHooks, find_hooks
from gitteam.workspace.files.conversion import drivers_in_use
from gitteam.workspace.files.worktree import Worktree
from gitteam.workspace.history import refuse_if_checked_out

_MAX_LISTED_COMMITS = 100
_FORMAT = b"1"
_USERS_IGNORE = ".git/info/users-ignore"
_USERS_ATTRIBUTES = ".git/info/users-attributes"
_USERS_CONFIG = ".git/info/users-config"
_LINE_ENDING_KEYS = ("core.autocrlf", "core.eol", "core.safecrlf")
_COPIED_GIT_FILES = (".git/hooks/**/*", ".git/info/*", ".git/shallow")


@dataclass(frozen=True)
class CheckoutCopy:
    """Holds what workspaces need from the user's checkout, as it was when the run began."""

    head: str
    tags: dict[str, str]
    hooks: str
    settings: bytes
    """This git config file has the user's name, and the settings that hooks and staging read."""
    files: dict[str, tuple[bytes, int]]
    """This has the content and mode of each needed file that is in no commit."""

    @classmethod
    def of(cls, repo: Repo, config: Config) -> Self:
        _refuse_external_content(repo)
        hooks = find_hooks(repo)
        hooks_path = hooks.path_in_checkout or ".git/hooks"
        sources = {
            **dict(_granted_files(repo, config)),
            **(dict(_files_under(hooks.folder, hooks_path)) if hooks.hooks else {}),
            ".git/shallow": repo.common_dir / "shallow",
            ".git/info/exclude": repo.common_dir / "info/exclude",
            _USERS_IGNORE: repo.excludes_file,
            ".git/info/attributes": repo.common_dir / "info/attributes",
            _USERS_ATTRIBUTES: repo.attributes_file,
            ".gitteam/Dockerfile": repo.root / ".gitteam/Dockerfile",
        }
        return cls(
            head=rev_parse(repo.git, "HEAD"),
            tags=list_refs(repo.git, "refs/tags"),
            hooks=hooks_path,
            settings=_settings_for_nodes(repo, hooks),
            files={
                name: (path.read_bytes(), path.stat().st_mode & 0o777)
                for name, path in sorted(sources.items())
                if path.is_file()
            },
        )

    @cached_property
    def digest(self) -> bytes:
        return _FORMAT + b" " + hashlib.sha256(repr(self).encode()).hexdigest().encode()


class Mirror:
    """Locks the copy for each change, because a node's workspaces are separate processes."""

    def __init__(self, folder: Path, object_format: str) -> None:
        self.repo = Repo(folder / "checkout", folder / "checkout/.git")
        self._lock, self._digest_file = folder / "lock", folder / "furnished"
        with file_lock(self._lock):
            if not self._digest_file.exists():
                private_dir(self.repo.root)
                init_repository(self.repo.git, object_format)

    def has_checkout(self, digest: bytes) -> bool:
        return self._digest_file.exists() and self._digest_file.read_bytes() == digest

    def commits(self) -> list[str]:
        """List the newest commits here, so that a sender can leave out nearly all that we have."""
        return newest_tips(self.repo.git, _MAX_LISTED_COMMITS)

    def receive(self, pack: bytes, refs: Mapping[str, str]) -> None:
        unpack(self.repo.git, pack)
        with file_lock(self._lock):
            set_refs(self.repo.git, refs)

    def update_checkout(self, pack: bytes, checkout: CheckoutCopy) -> None:
        repo = replace(self.repo)  # `self.repo` must not cache the settings that this replaces.
        with file_lock(self._lock):
            self._digest_file.unlink(missing_ok=True)
            unpack(repo.git, pack)
            set_refs(repo.git, {"refs/gitteam/checkout": checkout.head, **checkout.tags})
            force_detached_checkout(repo.tree_git, checkout.head)
            self._replace_untracked({**checkout.files, _USERS_CONFIG: (checkout.settings, 0o600)})
            set_config(repo.git, "include.path", str(repo.root / _USERS_CONFIG))
            set_config(repo.git, "core.hooksPath", checkout.hooks)
            set_config(repo.git, "core.excludesFile", str(repo.root / _USERS_IGNORE))
            set_config(repo.git, "core.attributesFile", str(repo.root / _USERS_ATTRIBUTES))
            write_atomically(self._digest_file, checkout.digest)

    def _replace_untracked(self, files: Mapping[str, tuple[bytes, int]]) -> None:
        """Write `files` and delete other untracked ones. Another run may be reading those kept."""
        root = self.repo.root
        in_git = (
            path for pattern in _COPIED_GIT_FILES for path in root.glob(pattern) if path.is_file()
        )
        untracked = (root / name for name in untracked_files(self.repo.git, with_ignored=True))
        for stale in {*in_git, *untracked} - {root / name for name in files}:
            stale.unlink()
        for name, (content, mode) in files.items():
            write_atomically(root / name, content)
            (root / name).chmod(mode)


class LeaseBranch:
    """Moves a branch in the user's repository to follow a workspace on a node."""

    def __init__(self, repo: Repo, name: str, start: str) -> None:
        refuse_if_checked_out(repo, name)
        self._repo = repo
        self._name = name
        self._ref = f"refs/heads/{name}"
        self.tip = repo.branch_tip(name)
        """This is None until the branch exists."""
        self._start = start

    def move_to(self, commit: str) -> None:
        """Replace the last checkpoint with `commit`. If somebody else committed, merge instead."""
        if commit == (self.tip or self._start):
            return
        refuse_if_checked_out(self._repo, self._name)
        theirs = self._repo.branch_tip(self._name)
        if theirs is None or theirs == self.tip:
            move_ref(self._repo.git, self._ref, theirs, commit, "gitteam")
            self.tip = commit
            return
        checkout = Worktree(self._repo, self._repo.root, self._repo.common_dir / "index")
        merged, _ = checkout.merge(commit, theirs, "Merge other work on the branch")
        move_ref(self._repo.git, self._ref, theirs, merged, "gitteam")
        raise WorkspaceLost(f"Somebody else committed to {self._name}. It now holds both works.")


def _settings_for_nodes(repo: Repo, hooks: CommitHooks) -> bytes:
    if defined := [hook.name for hook in hooks.hooks if hook.command]:
        raise GitteamError(
            f"The commit hook {defined[0]} is in git's config, so it would not reach the cluster.",
            "Move it to the hooks folder, or run this project without `cluster`.",
        )
    identity = GitSettings(repo).identity
    settings = {**identity, **_file_settings(repo), "format.signOff": str(hooks.sign_off)}
    return config_text([*hooks.settings, *settings.items()])


def _file_settings(repo: Repo) -> dict[str, str]:
    settings = {key: repo.settings[key] for key in _LINE_ENDING_KEYS if key in repo.settings}
    for driver in drivers_in_use(repo, repo.drivers):
        if driver.may_hold_a_key:
            raise GitteamError(
                f"The git {driver.title} may need a key or a script of yours, "
                "which would not reach the cluster.",
                "Run this project without `cluster`.",
            )
        settings |= {**driver.settings, driver.key("required"): str(driver.required)}
    return settings


def _refuse_external_content(repo: Repo) -> None:
    filtered = tracked_file_matches(repo.git, ".gitattributes", "^[^#]*filter=(lfs|git-crypt)")
    if filtered or submodule_commits(repo.git):
        raise GitteamError(
            "Submodules, Git LFS and git-crypt keep content outside the repository's objects, "
            "so it would not reach the cluster.",
            "Run this project without `cluster`.",
        )


def _granted_files(repo: Repo, config: Config) -> Iterator[tuple[str, Path]]:
    for path in config.paths_to_copy(repo.root):
        for name, file in _files_under(path, str(path.relative_to(repo.root))):
            if not {"..", ".git"} & set(Path(name).parts):
                yield name, file


def _files_under(path: Path, name: str) -> Iterator[tuple[str, Path]]:
    return ((str(name / each.relative_to(path)), each) for each in (path, *path.rglob("*")))
