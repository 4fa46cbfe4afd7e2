"""Loads the project's role files, then the user's, then the built-in ones, in that priority."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath

from gitteam.errors import GitteamError
from gitteam.git.project_files import CheckoutFiles, CommittedFiles, ProjectFiles
from gitteam.git.repo import Repo
from gitteam.paths import template
from gitteam.roles.parse import BrokenRestriction, parse_role, role_name
from gitteam.roles.role import BUILT_IN, Role
from gitteam.roles.user_folder import user_path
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
    _broken: dict[str, str] = field(default_factory=dict)

    def get(self, name: str) -> Role:
        if role := self._by_name.get(_key(name)):
            return role
        if problem := self._broken.get(_key(name)):
            raise GitteamError(problem)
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
    read: Callable[[], bytes | None]


def load_roles(root: Path) -> Roles:
    return _load(CheckoutFiles(root))


def load_roles_at(repo: Repo, commit: str) -> Roles:
    """Load roles like `load_roles`, but read the project's files from `commit`."""
    return _load(CommittedFiles(repo.git, commit))


def _load(project: ProjectFiles) -> Roles:
    by_name: dict[str, Role] = {}
    problems: list[str] = []
    loaded: dict[str, _File] = {}
    broken: dict[str, str] = {}
    for file in _role_files(project):
        try:
            parsed = parse_role(_decode(file), BUILT_IN if file.folder == BUILT_IN else file.source)
        except GitteamError as error:
            problems.append(f"{file.source} is not loaded. {error.problem} {error.fix}")
            if isinstance(error, BrokenRestriction):
                loaded.setdefault(_key(error.role), file)
                broken[_key(error.role)] = problems[-1]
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
    return Roles(problems, _by_name=by_name, _broken=broken)


def _key(name: str) -> str:
    return role_name(name).lower()


def _decode(file: _File) -> str:
    if (content := file.read()) is None:
        raise GitteamError("It cannot be read: it is a link to no file.", "Repair or remove it.")
    if len(content) > MAX_FILE_BYTES:
        raise GitteamError(
            f"It is larger than {MAX_FILE_BYTES // 1024} KiB.", "Move reference text into a skill."
        )
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise GitteamError("It is not UTF-8 text.", "Save it as UTF-8.") from None


def _is_role_file(path: PurePath) -> bool:
    return path.suffix.lower() == ".md" and not path.name.lower().startswith((".", "readme."))


def _role_files(project: ProjectFiles) -> Iterator[_File]:
    for folder in ROLE_FOLDERS:
        yield from _files_in(project, folder, folder)
    for folder in ROLE_FOLDERS:
        yield from _files_in(CheckoutFiles(user_path(folder)), ".", f"~/{folder}")
    yield from _files_in(CheckoutFiles(template("roles")), ".", BUILT_IN)


def _files_in(files: ProjectFiles, folder: str, label: str) -> Iterator[_File]:
    for path in filter(_is_role_file, map(PurePath, files.files_under(folder))):
        yield _File(label, f"{label}/{path.relative_to(folder)}", partial(files.read, str(path)))
