"""Finds what a teammate may not expect of its change: files that stay out, and files that land."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from gitteam.git.index import ignored_paths
from gitteam.git.objects import object_ids, read_path
from gitteam.text import clipped, one_line
from gitteam.workspace.files.content import BYTES_THAT_GIT_TESTS, is_binary
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.tree import is_within
from gitteam.workspace.files.worktree import Worktree

_IGNORED = (
    "These new files are ignored by git, so they will not land: {}. If one belongs in the change, "
    "move it, change the ignore rule, or run `git add -f` on it."
)
_BUILT = (
    "These new files look like build output or binaries, and will land: {}. Delete or ignore those "
    "that you did not mean to add."
)
_CONFLICTED = (
    "These files have conflict markers, as a merge or `git stash pop` leaves them: {}. Resolve "
    "the conflicts."
)
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)
_MAX_FOLDERS_SEARCHED = 1000
_SOURCE_FILE = re.compile(
    r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|rb|php|c|cc|cpp|h|hpp|cs|swift|dart"
    r"|exs?|erl|hs|lua|pl|r|jl|zig|sh|sql|proto|tf|scss)$",
    re.IGNORECASE,
)
_SCRATCH_FILE = re.compile(r"\.(log|tmp|bak|out|pid)$|(^|/)_version\.py$")
_BUILT_FILE = re.compile(r"\.tsbuildinfo$|(^|/)(coverage\.(xml|out)|lcov\.info|junit\.xml)$")
_CACHE_OR_DEPENDENCIES = re.compile(
    r"__pycache__|node_modules|\.?venv|site-packages|.*\.egg-info|\..*cache|htmlcov|\.(tox|nox|eggs"
    r"|hypothesis|gradle|next|nuxt|svelte-kit|turbo|yarn|pnpm-store|dart_tool|terraform|git)"
)
_BUILD_FOLDERS = {"build", "_build", "dist", "out", "target", "coverage", "vendor", "deps", "obj"}
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "pom.xml", "Makefile")
_TOOL_FOLDER_MARKERS = {"pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt"}


@dataclass
class Surprises:
    """All calls block, and the sandbox must be paused."""

    worktree: Worktree
    slot: Slot
    _written: set[str] = field(default_factory=set)
    """The teammate wrote these files with its file tools, and so on purpose."""
    _written_with_markers: set[str] = field(default_factory=set)
    _told: set[str] = field(default_factory=set)

    def note_write(self, name: str, data: bytes) -> None:
        """Call this before a file tool writes the file."""
        self._written.add(name)
        # Markers that were there before are what is left of a conflict. Others are an example.
        if _count_markers(data) and not _count_markers(self.worktree.files.read_if_there(name)):
            self._written_with_markers.add(name)

    def describe_new(self, changed: set[str]) -> list[str]:
        """Describe those that no earlier call has, given the paths that the saved work changes."""
        found = {
            _CONFLICTED: self._conflicted(changed),
            _IGNORED: self._ignored_source(),
            _BUILT: self._build_output(changed),
        }
        sentences = []
        for text, names in found.items():
            if new := sorted(names - self._told):
                sentences.append(text.format(clipped(", ".join(map(one_line, new)), 2000)))
                self._told.update(new)
        return sentences

    def has_ignored_work(self) -> bool:
        """Tell whether git ignores a file that no set-up, build or cache would make again."""
        excluded = list(self.slot.excluded_paths())
        for name in ignored_paths(self.worktree.timed_git, ()):
            if any(is_within(path, name) for path in self._written):
                return True
            if not (is_within(name, *excluded) or self._tool_folder_of(name)):
                return True
        return False

    def _conflicted(self, changed: set[str]) -> set[str]:
        """List the files that have gained conflict markers, which a test's data may have too."""
        git, base, found = self.worktree.git, self.slot.state.base, set()
        for name, data in self.worktree.files.read_each(sorted(changed)):
            count = 0 if name in self._written_with_markers else _count_markers(data or b"")
            if count and count > _count_markers(read_path(git, base, name)[1]):
                found.add(name)
        return found

    def _ignored_source(self) -> set[str]:
        """List the new source files that git ignores, and that therefore do not land."""
        found: set[str] = set()
        excluded = list(self.slot.excluded_paths())
        for name in ignored_paths(self.worktree.timed_git, ()):
            if is_within(name, *excluded):
                continue
            found.update(path for path in self._written if is_within(path, name))
            if not self._tool_folder_of(name):
                files = self._files_under(name) if name.endswith("/") else [name]
                found.update(filter(_SOURCE_FILE.search, files))
        return set(filter(self._is_worth_keeping, found))

    def _build_output(self, changed: set[str]) -> set[str]:
        """List the new binary files, and the new folders that tools fill."""
        base, found = self.slot.state.base, set()
        for name in changed - self._written:
            if folder := self._tool_folder_of(name):
                found.add(folder)
            elif _BUILT_FILE.search(name) or self._is_binary(name):
                found.add(name)
        # A line break would split git's request in two.
        names = sorted(name for name in found if "\n" not in name)
        if not names:
            return set()
        in_base = object_ids(self.worktree.git, *(f"{base}:{name}" for name in names))
        return {name for name, known in zip(names, in_base, strict=True) if not known}

    def _tool_folder_of(self, path: str) -> str | None:
        """Return the outermost folder above `path` that a build or a package manager fills."""
        files, parent = self.worktree.files, ""
        for part in path.split("/")[:-1]:
            folder = f"{parent}{part}/"
            if _CACHE_OR_DEPENDENCIES.fullmatch(part):
                return folder
            # `src/build/` is more likely a package, and `web/build/` a project's output.
            if part in _BUILD_FOLDERS and (
                not parent or any(files.lstat(parent + name) for name in _MANIFESTS)
            ):
                return folder
            parent = folder
        return None

    def _files_under(self, folder: str) -> Iterator[str]:
        root = self.worktree.folder
        for path, folders, names in islice(os.walk(root / folder), _MAX_FOLDERS_SEARCHED):
            prefix = f"{os.path.relpath(path, root)}/"
            if self._tool_folder_of(prefix) or _TOOL_FOLDER_MARKERS.intersection(names):
                folders.clear()
            else:
                yield from (prefix + name for name in names)

    def _is_worth_keeping(self, name: str) -> bool:
        in_cache = any(map(_CACHE_OR_DEPENDENCIES.fullmatch, name.split("/")[:-1]))
        status, state = self.worktree.files.lstat(name), self.slot.state
        if not status or in_cache or _SCRATCH_FILE.search(name):
            return False
        from_setup = is_within(name, *state.setup_outputs)
        return not (from_setup and status.st_ctime_ns <= state.setup_ended_ns)

    def _is_binary(self, name: str) -> bool:
        status = self.worktree.files.lstat(name)
        if not status or not stat.S_ISREG(status.st_mode):
            return False
        with (self.worktree.folder / name).open("rb") as file:
            return is_binary(file.read(BYTES_THAT_GIT_TESTS))


def _count_markers(data: bytes) -> int:
    return len(_CONFLICT_MARKER.findall(data))
