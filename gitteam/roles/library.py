"""Loads the project's role files, then the user's, then the built-in ones, in that priority."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from gitteam.errors import GitteamError
from gitteam.git.objects import read_blob, tree_entries
from gitteam.git.repo import Repo
from gitteam.paths import template
from gitteam.roles.parse import parse_role, role_name
from gitteam.roles.role import BUILT_IN, Role
from gitteam.text import did_you_mean

ROLE_FOLDERS = (".gitteam/agents", ".claude/agents")
MAX_FILE_BYTES = 256 * 1024


@dataclass
class Roles:
    """Looks up roles by name, ignoring case."""

    problems: list[str] = field(default_factory=list)
    added: list[Role] = field(default_factory=list)
    """These roles were defined in code, not read from a file."""
    _by_name: dict[str, Role] = field(default_factory=dict)

    def get(self, name: str) -> Role:
        if role := self._by_name.get(_key(name)):
            return role
        raise GitteamError(
            f"There is no role named `{name}`.",
            f"{did_you_mean(name, self._by_name)}`gitteam agents` lists the roles.",
        )

    def all(self) -> list[Role]:
        return list(self._by_name.values())

    def add(self, role: Role) -> None:
        """Define a role in code. It replaces any other role of that name."""
        self.added.append(role)
        self._by_name[_key(role.name)] = role


@dataclass(frozen=True)
class _File:
    folder: str
    source: str
    content: bytes | OSError


def load_roles(root: Path) -> Roles:
    return _load(file for folder in ROLE_FOLDERS for file in _on_disk(root / folder, folder))


def load_roles_at(repo: Repo, commit: str) -> Roles:
    """Load roles like `load_roles`, but read the project's files from `commit`."""
    return _load(file for folder in ROLE_FOLDERS for file in _in_commit(repo, commit, folder))


def _load(project_files: Iterable[_File]) -> Roles:
    by_name: dict[str, Role] = {}
    problems: list[str] = []
    loaded: dict[str, _File] = {}
    for file in (*project_files, *_user_and_built_in_files()):
        try:
            parsed = parse_role(_decode(file), BUILT_IN if file.folder == BUILT_IN else file.source)
        except GitteamError as error:
            problems.append(f"{file.source} is not loaded. {error.problem} {error.fix}")
            continue
        key = _key(parsed.role.name)
        if key not in loaded:
            loaded[key] = file
            by_name[key] = parsed.role
            problems += [f"{file.source}: {problem}" for problem in parsed.problems]
        elif loaded[key].folder == file.folder:
            problems.append(
                f"{file.source} is not loaded. {loaded[key].source} is also named "
                f"`{parsed.role.name}`. Rename one of them."
            )
    return Roles(problems, _by_name=by_name)


def _key(name: str) -> str:
    return role_name(name).lower()


def _decode(file: _File) -> str:
    if isinstance(file.content, OSError):
        raise GitteamError(f"It cannot be read: {file.content.strerror}.", "Repair or remove it.")
    if len(file.content) > MAX_FILE_BYTES:
        raise GitteamError(
            f"It is larger than {MAX_FILE_BYTES // 1024} KiB.", "Move reference text into a skill."
        )
    try:
        return file.content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise GitteamError("It is not UTF-8 text.", "Save it as UTF-8.") from None


def _is_role_file(path: PurePath) -> bool:
    return path.suffix.lower() == ".md" and not path.name.lower().startswith((".", "readme."))


def _user_and_built_in_files() -> Iterator[_File]:
    for folder in ROLE_FOLDERS:
        yield from _on_disk(Path.home() / folder, f"~/{folder}")
    yield from _on_disk(template("roles"), BUILT_IN)


def _on_disk(folder: Path, label: str) -> Iterator[_File]:
    # People symlink whole collections into the folder. A loop ends at the system's limit on links.
    walk = os.walk(folder, followlinks=True)
    paths = (Path(parent, name) for parent, _, names in walk for name in names)
    unique: dict[str, Path] = {}
    for path in sorted(filter(_is_role_file, paths), key=lambda path: (len(path.parts), path)):
        unique.setdefault(os.path.realpath(path), path)
    for path in unique.values():
        yield _File(label, f"{label}/{path.relative_to(folder)}", _read(path))


def _read(path: Path) -> bytes | OSError:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        return error


def _in_commit(repo: Repo, commit: str, folder: str) -> Iterator[_File]:
    for path, entry in tree_entries(repo.git, commit, f"{folder}/").items():
        is_regular_file = entry.mode.startswith("100")
        if is_regular_file and _is_role_file(PurePath(path)):
            yield _File(folder, path, read_blob(repo.git, entry.id))
