"""A node's own copy of the user's repository. Calls block."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.config import excludes_file, set_config
from gitteam.git.index import submodule_commits, untracked_files
from gitteam.git.objects import unpack
from gitteam.git.refs import list_refs, newest_tips, rev_parse, set_refs
from gitteam.git.repo import Repo, init_repository
from gitteam.git.worktrees import force_detached_checkout, tracked_file_matches
from gitteam.storage import file_lock, private_dir, write_atomically
from gitteam.workspace.files.commit_hooks import find_hooks, place_in_tree

_OFFERED_COMMITS = 100
_FORMAT = b"1"
_USERS_IGNORE = ".git/info/users-ignore"
_IN_GIT = (".git/hooks/**/*", ".git/info/*", ".git/shallow")


@dataclass(frozen=True)
class CheckoutCopy:
    """What workspaces take from the user's checkout, as it was when the run began."""

    head: str
    tags: dict[str, str]
    hooks: str
    files: dict[str, tuple[bytes, int]]
    """Content and mode of what no commit holds."""

    @classmethod
    def of(cls, repo: Repo, config: Config) -> Self:
        _refuse_what_cannot_travel(repo)
        hooks = find_hooks(repo)
        place = (hooks and place_in_tree(repo, hooks)) or ".git/hooks"
        sources = {
            **dict(_copied(repo, config)),
            **(dict(_files_under(hooks, place)) if hooks else {}),
            ".git/shallow": repo.common_dir / "shallow",
            ".git/info/exclude": repo.common_dir / "info/exclude",
            _USERS_IGNORE: _users_ignore_file(repo),
            ".gitteam/Dockerfile": repo.root / ".gitteam/Dockerfile",
        }
        return cls(
            head=rev_parse(repo.git, "HEAD"),
            tags=list_refs(repo.git, "refs/tags"),
            hooks=place,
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
    """The workspaces of a node are separate processes, so each change takes a lock."""

    def __init__(self, folder: Path, object_format: str) -> None:
        self.repo = Repo(folder / "checkout", folder / "checkout/.git")
        self._lock, self._stamp = folder / "lock", folder / "furnished"
        with file_lock(self._lock):
            if not self._stamp.exists():
                private_dir(self.repo.root)
                init_repository(self.repo.git, object_format)

    def is_furnished(self, digest: bytes) -> bool:
        return self._stamp.exists() and self._stamp.read_bytes() == digest

    def commits(self) -> list[str]:
        """Enough of what is here for a sender to leave out nearly all of it."""
        return newest_tips(self.repo.git, _OFFERED_COMMITS)

    def receive(self, pack: bytes, refs: Mapping[str, str]) -> None:
        unpack(self.repo.git, pack)
        with file_lock(self._lock):
            set_refs(self.repo.git, refs)

    def furnish(self, pack: bytes, checkout: CheckoutCopy) -> None:
        repo = self.repo
        with file_lock(self._lock):
            self._stamp.unlink(missing_ok=True)
            unpack(repo.git, pack)
            set_refs(repo.git, {"refs/gitteam/checkout": checkout.head, **checkout.tags})
            force_detached_checkout(repo.tree_git, checkout.head)
            self._keep_only(checkout.files)
            set_config(repo.git, "core.hooksPath", checkout.hooks)
            set_config(repo.git, "core.excludesFile", str(repo.root / _USERS_IGNORE))
            write_atomically(self._stamp, checkout.digest)

    def _keep_only(self, files: Mapping[str, tuple[bytes, int]]) -> None:
        """A file that stays is never missing meanwhile: another run may be reading it."""
        root = self.repo.root
        in_git = (path for pattern in _IN_GIT for path in root.glob(pattern) if path.is_file())
        untracked = (root / name for name in untracked_files(self.repo.git, with_ignored=True))
        for stale in {*in_git, *untracked} - {root / name for name in files}:
            stale.unlink()
        for name, (content, mode) in files.items():
            write_atomically(root / name, content)
            (root / name).chmod(mode)


def _refuse_what_cannot_travel(repo: Repo) -> None:
    filtered = tracked_file_matches(repo.git, ".gitattributes", "^[^#]*filter=(lfs|git-crypt)")
    if filtered or submodule_commits(repo.git):
        raise GitteamError(
            "Submodules, Git LFS and git-crypt keep content outside the repository's objects, "
            "so it would not reach the cluster.",
            "Run this project without `cluster`.",
        )


def _copied(repo: Repo, config: Config) -> Iterator[tuple[str, Path]]:
    for path in (path for each in config.copy for path in repo.root.glob(each.strip("/"))):
        for name, file in _files_under(path, str(path.relative_to(repo.root))):
            if not {"..", ".git"} & set(Path(name).parts):
                yield name, file


def _files_under(path: Path, name: str) -> Iterator[tuple[str, Path]]:
    return ((str(name / each.relative_to(path)), each) for each in (path, *path.rglob("*")))


def _users_ignore_file(repo: Repo) -> Path:
    config_home = os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(excludes_file(repo.git) or Path(config_home, "git/ignore"))
