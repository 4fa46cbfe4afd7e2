"""Finds the programs on this machine that a sandbox may read, and the credentials it may not."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from gitteam.workspace.environment.private_files import beside_programs, not_for_everyone

_SYSTEM_FOLDERS = ("/usr", "/etc", "/opt", "/home/linuxbrew", "/Library")
# Only the system puts files in these, so they are not searched for the user's.
_SYSTEMS_OWN_FOLDERS = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/snap", "/nix/store"),
    *("/sys/devices/system/cpu", "/sys/kernel/mm"),
    *("/System", "/Applications/Xcode.app", "/private/var/db", "/private/var/select"),
)
_SYSTEM_PROGRAMS = tuple(map(Path, ("/usr/bin", "/usr/sbin", "/bin", "/sbin")))
# Each version manager needs its variable set, since its default folder is in the user's home.
_VERSION_MANAGERS = {
    "PYENV_ROOT": ".pyenv",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "COREPACK_HOME": ".cache/node/corepack",
    "RUSTUP_HOME": ".rustup",
    "RBENV_ROOT": ".rbenv",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "GOROOT": None,
    "JAVA_HOME": None,
}
_MAX_LINKS = 10
_INSTALL_MARKERS = (
    *("pyvenv.cfg", "conda-meta", "lib/python3*", "lib/node_modules", "node_modules"),
    *("lib/rustlib", "pkg/tool", "lib/modules", "share/postgresql"),
)
# The relative paths are in the user's home.
CREDENTIAL_PATHS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/docker"),
    *("/etc/ssl/private", "/etc/environment", "/etc/gitconfig", "/etc/apt/auth.conf"),
    *("/etc/apt/auth.conf.d", "/etc/kubernetes", "/etc/letsencrypt", "/Library/Keychains"),
    "/Library/Application Support",
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".npmrc", ".pypirc"),
    *(".git-credentials", ".config/git/credentials", ".config/gh", ".config/gcloud"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".local/share/uv/credentials"),
    *(".claude", ".claude.json", ".config/anthropic", ".codex", ".gemini"),
)


@dataclass(frozen=True)
class Toolchains:
    folders: tuple[Path, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    path: tuple[Path, ...] = ()
    private: tuple[Path, ...] = ()
    """These files and folders in `folders` are the user's own. They are real paths."""


def find_toolchains(venvs: Iterable[Path], settings: Iterable[Path] = ()) -> Toolchains:
    """Find the toolchains on `PATH`, and the interpreters that `venvs` were made from.

    `settings` are other files that programs need, such as the user's certificates.
    """
    managers = {}
    for variable, default in _VERSION_MANAGERS.items():
        folder = os.environ.get(variable) or (Path.home() / default if default else None)
        if folder and os.path.isdir(folder):
            managers[variable] = Path(folder)
    path = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    not_searched = [*map(Path, _SYSTEMS_OWN_FOLDERS), *managers.values(), Path(sys.base_prefix)]
    folders = [*not_searched, *map(Path, _SYSTEM_FOLDERS), Path("/etc/resolv.conf").resolve()]
    folders += _install_of(Path(sys.executable).resolve())
    for entry in filter(os.path.isdir, path):
        if _is_safe_to_show(entry) and entry.resolve() not in _SYSTEM_PROGRAMS:
            folders.append(entry)
            with suppress(PermissionError):
                folders += _installs_needed_by(entry)
    for venv in venvs:
        folders += _interpreter_of(venv)
    env = tuple((name, str(folder)) for name, folder in managers.items())
    shown = _outermost(folders)
    needed = {each.resolve() for each in (*folders, *settings) if os.path.exists(each)}
    private = {each for folder in shown for each in _private_in(folder, needed, not_searched)}
    inside = _outermost(_toolchains_inside(private, needed))
    private.update(each for folder in inside for each in _private_in(folder, needed, not_searched))
    return Toolchains((*shown, *inside), env, tuple(path), tuple(sorted(private)))


def _private_in(folder: Path, needed: set[Path], not_searched: list[Path]) -> Iterable[Path]:
    if str(folder) in _SYSTEM_FOLDERS:
        return not_for_everyone(folder.resolve(), needed)
    if folder in not_searched or _holds_libraries(folder):
        return ()
    if _is_install(folder):
        return not_for_everyone(folder.resolve(), needed)
    return beside_programs(folder.resolve(), needed)


def _toolchains_inside(private: set[Path], needed: set[Path]) -> Iterator[Path]:
    """Yield what stays visible in the folders that are hidden: programs, and their libraries."""
    for path in needed:
        if not private.isdisjoint(path.parents):
            yield path
            if path.name == "bin":
                yield from filter(_holds_libraries, path.parent.glob("*"))


def _is_install(prefix: Path) -> bool:
    return any(glob(name, root_dir=prefix) for name in _INSTALL_MARKERS)


def _holds_libraries(folder: Path) -> bool:
    return bool(re.fullmatch(r"lib\w*|include|share|node_modules|python3.*", folder.name))


def _installs_needed_by(programs: Path) -> Iterator[Path]:
    """Yield what the programs in one folder of `PATH` need, such as a venv that one links to."""
    yield from _install_of(programs / "any")
    yield from _interpreter_of(programs.parent)
    with os.scandir(programs) as entries:
        links = [Path(entry) for entry in entries if entry.is_symlink() and os.path.isfile(entry)]
    for link in links:
        for install in _installs_linked_from(link):
            yield install
            yield from _interpreter_of(install)


def _installs_linked_from(link: Path) -> Iterator[Path]:
    """Yield the install of each link in a chain, since the sandbox needs all of the links."""
    for _ in range(_MAX_LINKS):
        if not os.path.islink(link):
            break
        link = Path(os.path.normpath(link.parent.resolve() / os.readlink(link)))
        yield from _install_of(link)
        if os.path.islink(link) and _is_safe_to_show(link.parent):
            yield link.parent


def _install_of(program: Path) -> Iterator[Path]:
    if "node_modules" in program.parts:
        yield Path(*program.parts[: program.parts.index("node_modules") + 1])
        return
    prefix = program.parent.parent
    if prefix == Path.home() / ".local":
        yield from prefix.glob("lib/python3*")
    elif _is_safe_to_show(prefix) and _is_install(prefix):
        yield prefix
    yield program


def _interpreter_of(venv: Path) -> Iterator[Path]:
    if os.path.isfile(venv / "pyvenv.cfg"):
        settings = (venv / "pyvenv.cfg").read_text(errors="replace")
        for home in re.findall(r"^home\s*=\s*(/.*)", settings, re.MULTILINE):
            yield from _install_of(Path(home) / "python3")
        yield from _installs_linked_from(venv / "bin/python")


def _is_safe_to_show(folder: Path) -> bool:
    """Return False for a project, the home folder and any folder above the home folder."""
    is_project = any(os.path.exists(folder / name) for name in (".git", ".env"))
    return not is_project and not Path.home().is_relative_to(folder)


def _outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    kept: list[Path] = []
    for path in sorted(set(filter(os.path.exists, paths))):
        if not kept or not path.is_relative_to(kept[-1]):
            kept.append(path)
    return tuple(kept)
