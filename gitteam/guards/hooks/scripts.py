"""Finds the scripts that a hook runs and reads them, so that the run can keep to those copies."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from gitteam.git.project_files import CheckoutFiles, ProjectFiles
from gitteam.guards.settings import Source
from gitteam.guards.shell import Words, everything_run, program_name
from gitteam.roles.user_folder import user_path

PROJECT_FOLDER = r"\$\{?CLAUDE_PROJECT_DIR(?::?-[^}]*)?\}?|\$\{?PWD\}?|\$\(git rev-parse [^)]*\)"
HOME_FOLDER = r"~(?=/)|\$\{?HOME\}?"
CONFIG_FOLDER = r"\$\{?CLAUDE_CONFIG_DIR(?::?-[^}]*)?\}?"
PLUGIN_FOLDER = r"\$\{?CLAUDE_PLUGIN_ROOT\}?"

_INTERPRETER = re.compile(
    r"(ba|da|z)?sh|python[\d.]*|node|bun|deno|tsx|ts-node|ruby|perl|php|uv|poetry|pdm|npx|source|\."
)
_SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php")
_HELPER_PATH = re.compile(r"(?<![\w.-])\.(?:claude|gitteam)(?:/[\w-][\w.-]*)+")
_SETTINGS_NAME = re.compile(r"settings\b|config\.toml|hooks\.json|CLAUDE\b|worktrees$")
_SCRIPT_FOLDERS = {".claude", ".gitteam", "hooks", "scripts", "bin", "tools"}
_INSTALLED_FOLDERS = {".venv", "venv", "node_modules", ".git", "__pycache__"}
_LARGEST_FILE = 8 << 20
_MOST_FILES = 200


@dataclass(frozen=True)
class Scripts:
    files: Mapping[str, bytes] = field(default_factory=dict)
    """A file in the project has a relative path. Any other has an absolute one."""
    by_path: frozenset[str] = frozenset()
    """These are reached by a path that is written out. The others lie beside one of these."""
    missing: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(data.decode(errors="replace") for data in self.files.values())


def find_scripts(project: ProjectFiles, command: str, source: Source, checks_work: bool) -> Scripts:
    """Read the scripts that `command` runs, then the files that those scripts need.

    A hook that `checks_work` has to see the teammate's own code and tests, so its helpers are
    looked for only in folders of scripts.
    """
    finder, folder, missing = _Finder(source, project, checks_work), ".", []
    for words in finder.commands_in(command):
        if words[0] == "cd" and words[1:]:
            folder = words[-1]
        elif name := finder.script_of(words, folder):
            is_optional = command.count(posixpath.basename(name)) > 1  # As in `[ -f x ] && ./x`.
            if not (finder.add_by_path(name) or is_optional or folder != "."):
                missing.append(name)
    finder.add_named_in(command)
    return Scripts(finder.found, frozenset(finder.by_path & finder.found.keys()), tuple(missing))


class _Finder:
    def __init__(self, source: Source, project: ProjectFiles, checks_work: bool) -> None:
        self._checks_work = checks_work
        self.found: dict[str, bytes] = {}
        self.by_path: set[str] = set()
        self._source = source
        self._project = project
        self._outside = CheckoutFiles(Path("/"))

    def commands_in(self, text: str) -> list[Words]:
        """Split shell text, with each variable that names a folder replaced by a plain word."""
        markers = {PROJECT_FOLDER: ".", CONFIG_FOLDER: "~config", PLUGIN_FOLDER: "~plugin"}
        for variable, marker in {**markers, HOME_FOLDER: "~"}.items():
            text = re.sub(variable, marker, text)
        return everything_run(text).commands

    def script_of(self, words: Words, folder: str = ".") -> str | None:
        """Return the name of the file that a command runs, unless that is an installed program."""
        word = self._script_word(words) or "$"
        path = word if word.startswith("~") else posixpath.join(folder, word).removeprefix("./")
        return None if re.search(r"[$*?=]", path) else self._name(path)

    def add_by_path(self, name: str) -> bool:
        self.by_path.add(name)
        return self._add(name)

    def add_named_in(self, text: str) -> None:
        """Read the helpers that `text` names. Any other path in it may be one that it protects."""
        for words in self.commands_in(text):
            name = self.script_of(words) if _INTERPRETER.fullmatch(program_name(words)) else None
            if name and (_is_in_script_folder(name) or not self._checks_work):
                self.add_by_path(name)
        for name in _HELPER_PATH.findall(text):
            if not _SETTINGS_NAME.match(posixpath.basename(name)):
                self.add_by_path(posixpath.normpath(f"{self._source.folder}/{name}"))

    def _add(self, name: str) -> bool:
        """Read a file and those that it needs. Return whether it exists."""
        if name in self.found or len(self.found) >= _MOST_FILES:
            return True
        files = self._files_with(name)
        real = files.on_disk(name)
        if real and real.stat().st_size > _LARGEST_FILE:
            return True
        if (data := files.read(name)) is None:
            return False
        if self._may_copy(name, real, data):
            self.found[name] = data
            text = "" if b"\0" in data else data.decode(errors="replace")
            self.add_named_in(text)
            self._add_neighbours(name, text)
        return True

    def _add_neighbours(self, name: str, text: str) -> None:
        """Read what lies beside a script and is named in it, such as a module that it imports."""
        folder, plugin = posixpath.dirname(name), self._source.plugin
        words = set(re.findall(r"[\w-]+", text))
        if plugin and Path(name).is_relative_to(plugin):
            folder = str(plugin)
        elif not _is_in_script_folder(name):
            ending = PurePosixPath(name).suffix
            for word in words if ending and not self._checks_work else ():
                self._add(posixpath.join(folder, word + ending))
            return
        for path in self._files_with(name).files_under(folder):
            first = PurePosixPath(path).relative_to(folder).parts[0]
            is_settings = folder in (".claude", ".gitteam") and _SETTINGS_NAME.match(first)
            if first.partition(".")[0] in words and self._name(path) and not is_settings:
                self._add(path)

    def _may_copy(self, name: str, real: Path | None, data: bytes) -> bool:
        """Tell whether the sandbox may see the file: `source ~/.env` must not hand over keys."""
        if not real:
            return True
        if real.name.startswith(".") or real.suffix == ".env":
            return False
        if real.suffix in _SCRIPT_ENDINGS or data.startswith(b"#!"):
            return True
        if name in self.by_path and b"\0" in data and os.access(real, os.X_OK):
            return True
        folder = os.path.realpath(self._project.root / posixpath.dirname(name))
        return _is_in_script_folder(name) and real.is_relative_to(folder)

    def _script_word(self, words: Words) -> str | None:
        """Return the word that names the file which a command runs, if it runs one."""
        if not _INTERPRETER.fullmatch(program_name(words)):
            return words[0] if "/" in words[0] else None
        for word, following in zip(words[1:], [*words[2:], ""], strict=False):
            if word == "-m":
                module = following.replace(".", "/") + ".py"
                return module if self._project.read(module) is not None else None
            if word in ("-c", "-p", "--eval") or (word == "-e" and "sh" not in words[0]):
                return None
            if not (word.startswith("-") or word == "run" or _INTERPRETER.fullmatch(word)):
                return word if "/" in word or word.endswith(_SCRIPT_ENDINGS) else None
        return None

    def _name(self, word: str) -> str | None:
        """Return the path that `Scripts.files` would have. None for an installed program."""
        root, (first, _, rest) = self._project.root, word.partition("/")
        folders = {
            "~": Path.home(),
            "~config": user_path(".claude"),
            "~plugin": self._source.plugin,
        }
        if folder := folders.get(first):
            word = str(folder / rest)
        path = Path(os.path.normpath(root / self._source.folder / word))
        if path.is_relative_to(root):
            inside = path.relative_to(root)
            return None if _INSTALLED_FOLDERS & set(inside.parts) else str(inside)
        is_on_path = str(path.parent) in os.get_exec_path() and path.suffix not in _SCRIPT_ENDINGS
        if is_on_path or path.parts[1:2] in (("usr",), ("bin",), ("dev",)):
            return None
        return None if _INSTALLED_FOLDERS & set(path.parts) else str(path)

    def _files_with(self, name: str) -> ProjectFiles:
        return self._outside if posixpath.isabs(name) else self._project


def _is_in_script_folder(name: str) -> bool:
    folders = PurePosixPath(name).parent.parts
    if posixpath.isabs(name):
        # In a home folder, `.claude` and `bin` also hold private files.
        return bool({"hooks", "scripts"}.intersection(folders[-3:]))
    return bool(_SCRIPT_FOLDERS.intersection(folders[:1] + folders[-1:]))
