"""Writes the `.git` folder that commands see in a worktree. All calls block.

It is a repository of its own, which is given only the objects that its refs reach, so it holds no
credential, stash or state of gitteam's. Commands may change it in any way: git on the host never
uses it, and it is written through `Tree`, which follows no link.
"""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from gitteam.git.command import GitError, GitFailed
from gitteam.git.config import submodule_paths
from gitteam.git.index import ALWAYS_IGNORED, mark_unmerged, submodule_commits, write_tree
from gitteam.git.refs import list_refs
from gitteam.workspace.base import PathRefused
from gitteam.workspace.environment.access import SYSTEM_GIT_CONFIG, Access
from gitteam.workspace.environment.git_settings import config_text
from gitteam.workspace.environment.hook_files import HookFiles
from gitteam.workspace.environment.host import Host
from gitteam.workspace.environment.readable_objects import ReadableObjects
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.tree import Tree
from gitteam.workspace.files.worktree import Worktree

# These hold the task's own commits, branches and stashes, and the submodules that set-up cloned.
_KEPT_DURING_A_TASK = ("objects", "refs", "logs", "modules")
_SIGNS_OF_A_DOWNLOAD = ("modules", "FETCH_HEAD", "refs/tags")
_SETTINGS_FILE = "gitteam-config"
_FIXED_SETTINGS = {
    # The host writes the index, and a sandbox may see other inode numbers and user ids.
    "core.checkStat": "minimal",
    "core.editor": "true",
    "core.pager": "cat",
    "gc.auto": "0",
    # gitteam rewrites packed-refs, which would lose the task's own refs.
    "gc.packRefs": "false",
}


class GitFolder:
    def __init__(self, host: Host, slot: Slot, access: Access, worktree: Worktree) -> None:
        self._host, self._slot, self._access, self._worktree = host, slot, access, worktree
        self._home = Tree(slot.home)
        self._folder = slot.tree / ".git"
        self.is_current = False
        self.objects = ReadableObjects(host, slot)
        self._is_resumed = True

    def clear(self) -> None:
        """Remove all that git commands of the slot's last user left behind."""
        slot, self._is_resumed = self._slot, False
        if any(slot.files.lstat(f".git/{name}") for name in _SIGNS_OF_A_DOWNLOAD):
            slot.update(setup_inputs="")  # Set-up may have fetched it, so it must run again.
        if slot.files.lstat(".gitmodules"):
            with suppress(GitError):  # A slot with a damaged index is wiped anyway.
                for name in submodule_commits(self._worktree.timed_git):
                    if slot.files.lstat(f"{name}/.git"):
                        slot.files.remove(name)
        slot.files.remove(".git")
        self._home.remove(".gitconfig")
        self._home.remove(".config/git")

    def update(self) -> None:
        if not self.is_current:
            self.write(self._slot.state.head)

    def write(self, head: str) -> None:
        """Put HEAD at `head`, and stage the files that were last saved."""
        try:
            self._write(head)
        except (PermissionError, PathRefused):
            # A command has damaged one of the folders that are kept.
            self._slot.files.remove(".git")
            self._write(head)
        self.is_current = True

    def prepare_for_hooks(self) -> str:
        """Stage the whole change on its base, add the user's hooks, and return their folder."""
        self.write(self._slot.state.base)
        root = self._access.root
        folder = HookFiles(self._host, self._slot, root, self._worktree.timed_git).install()
        self._write_settings()
        settings = [*self._host.commit_hooks.settings, ("core.hooksPath", str(root / folder))]
        self._put("config", Tree(self._folder).read("config") + config_text(settings))
        return folder

    def write_settings(self) -> None:
        """Undo `git config`, and ignore what must not be committed. Staged files stay staged."""
        try:
            self._write_settings()
        except (PermissionError, PathRefused):
            self.write(self._slot.state.head)

    def remember_config(self) -> None:
        """Keep what set-up did with `git config`, for the workspaces that reuse its output."""
        self._saved_config("local").write_bytes(Tree(self._folder).read_if_there("config"))
        self._saved_config("global").write_bytes(self._home.read_if_there(".gitconfig"))

    def forget_config(self) -> None:
        for scope in ("local", "global"):
            self._saved_config(scope).unlink(missing_ok=True)

    def _write(self, head: str) -> None:
        slot = self._slot
        for name in (".git", ".git/objects", ".git/refs"):
            status = slot.files.lstat(name)
            if status and not stat.filemode(status.st_mode).startswith("drwx"):
                slot.files.remove(name)
            slot.files.make_folder(name)
        for name in set(os.listdir(self._folder)).difference(_KEPT_DURING_A_TASK):
            slot.files.remove(f".git/{name}")
        slot.files.remove(".git/objects/info")
        slot.files.make_folder(".git/hooks")
        self.objects.want(self._write_refs(head), self._own_objects(head))
        self._write_settings()
        self._put("objects/info/alternates", os.fsencode(f"{self._access.objects}\n"))
        if (shallow := self._host.repo.common_dir / "shallow").exists():
            self._put("shallow", shallow.read_bytes())
        index = slot.index
        if slot.state.unmerged and head == slot.state.head:
            index = self._index_with_conflicts()
        # git needs the original time to notice edits that were made in the same second.
        slot.files.replace(".git/index", index.read_bytes(), modified_ns=index.stat().st_mtime_ns)

    def _own_objects(self, head: str) -> list[str]:
        state = self._slot.state
        own = [head, state.head, *(entry.split()[1] for entry in state.unmerged)]
        if self._is_resumed:
            self._is_resumed = False
            with suppress(GitFailed):  # If a save was cut short, no commit has what it staged.
                own.append(write_tree(self._worktree.git))
        return own

    def _index_with_conflicts(self) -> Path:
        """There is no MERGE_HEAD, since `git merge --abort` would undo the target's changes."""
        index = self._slot.folder / "unmerged-index"
        index.with_suffix(".lock").unlink(missing_ok=True)
        shutil.copy2(self._slot.index, index)
        git = self._worktree.timed_git.with_env(GIT_INDEX_FILE=str(index))
        mark_unmerged(git, self._slot.state.unmerged)
        return index

    def _write_refs(self, head: str) -> dict[str, str]:
        """Return the id of each ref that comes from the user's repository."""
        host, files, branch = self._host, self._slot.files, self._slot.state.branch
        branches = [f"refs/heads/{name}" for name in (host.target, "main", "master") if name]
        refs = list_refs(host.repo.git, "refs/tags", "refs/remotes", *branches)
        self._put("packed-refs", os.fsencode("".join(f"{refs[name]} {name}\n" for name in refs)))
        for name in branches:
            files.remove(f".git/{name}")
        if branch:
            files.remove(f".git/refs/heads/{branch}.lock")
            self._put(f"refs/heads/{branch}", f"{head}\n".encode())
        self._put("HEAD", os.fsencode(f"ref: refs/heads/{branch}\n" if branch else f"{head}\n"))
        return refs

    def _write_settings(self) -> None:
        slot, user, folder = self._slot, self._host.git_settings, self._access.root / ".git"
        rule_files = {
            "core.attributesFile": str(folder / "info/user-attributes"),
            "core.excludesFile": str(folder / "info/user-ignore"),
        }
        settings = _FIXED_SETTINGS | user.shared | user.identity | rule_files
        self._put(_SETTINGS_FILE, config_text((settings | self._submodule_settings()).items()))
        # This one also applies to the repositories that a project's tests create.
        everywhere = {"safe.directory": "*", "core.pager": "cat", **user.identity}
        self._home.replace(SYSTEM_GIT_CONFIG, config_text(everywhere.items()))
        patterns = [ALWAYS_IGNORED, *(f"/{name}" for name in slot.excluded_paths())]
        left_out = os.fsencode("".join(f"\n{pattern}" for pattern in patterns))
        for name, rules in user.files.items():
            self._put(name, rules + left_out + b"\n" if name == "info/exclude" else rules)
        self._write_config()

    def _write_config(self) -> None:
        """Write the files that `git config` edits, as set-up left them."""
        state = self._slot.state
        config = {"include.path": _SETTINGS_FILE, "core.repositoryFormatVersion": "1"}
        if len(state.head) == 64:
            config["extensions.objectFormat"] = "sha256"
        self._put("config", self._config_from_setup("local") or config_text(config.items()))
        if ".gitconfig" not in state.home_links:
            self._home.replace(".gitconfig", self._config_from_setup("global"))

    def _config_from_setup(self, scope: str) -> bytes:
        saved = self._saved_config(scope)
        return saved.read_bytes() if self._host.dependencies.setup and saved.exists() else b""

    def _submodule_settings(self) -> dict[str, str]:
        """Have `git submodule update` skip those that came from the user's clones."""
        if not self._slot.files.lstat(".gitmodules"):
            return {}
        present = {path for path, _ in self._worktree.submodules()}
        paths = submodule_paths(self._host.repo.git, self._slot.state.head)
        settings = {f"submodule.{name}.update": "none" for name in paths if paths[name] in present}
        if origin := self._host.git_settings.origin:
            # A submodule's URL may be relative to this one.
            settings |= {"remote.origin.url": origin, "remote.origin.pushurl": os.devnull}
        return settings

    def _saved_config(self, scope: str) -> Path:
        return self._slot.folder / f"setup-{scope}-git-config"

    def _put(self, name: str, content: bytes) -> None:
        self._slot.files.replace(f".git/{name}", content)
