"""Finds the user's own files in the system and toolchain folders that a sandbox is shown.

A file there is theirs if not every account may read it, or if it only lies beside the programs in
a folder of `PATH`. A toolchain's libraries are not searched, since that would take seconds.
"""

import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

_PACKAGES = re.compile(
    r"node_modules|(site|dist)-packages|python3.*|Cellar|Developer|Frameworks|.*\.(app|framework)"
)
_BESIDE_BIN = re.compile(r"lib\w*|include|share|src|pkgs?|envs|targets|test|texmf-dist")
# Programs such as dotnet, flutter, pnpm and zig keep parts of themselves in their folder of PATH.
_PROGRAM_PARTS = re.compile(
    r"lib\w*|bin|share|cache|internal|global|nodejs|node_modules|\.tools|\.?store"
    r"|sdk.*|shared|host|packs|templates|.*\.(so(\.\d+)*|dylib|dll|jar|[cm]?js)"
)
# An administrator puts their own files anywhere in these.
_NO_TOOLCHAINS = ("/etc", "/private/etc", "/opt", "/usr/local")
_SYSTEM_PROGRAMS = ("/usr/bin", "/usr/sbin")


def not_for_everyone(folder: Path, needed: Collection[Path]) -> Iterator[Path]:
    """Yield what the user can read in `folder`, but other accounts cannot. These are real paths.

    Nothing `needed` is yielded. A toolchain that is private as a whole is not searched.
    """
    if folder.is_dir() and _is_for_everyone(folder.stat().st_mode):
        yield from (path for path in map(Path, _search(str(folder))) if path not in needed)


def beside_programs(folder: Path, needed: Collection[Path]) -> Iterator[Path]:
    """Yield all in a folder of `PATH` that is not a program, a part of one or `needed`."""
    for entry in _entries(str(folder)):
        is_program = entry.is_file() and os.access(entry, os.X_OK)
        if not (is_program or _PROGRAM_PARTS.fullmatch(entry.name) or Path(entry) in needed):
            yield Path(entry)


def _search(folder: str) -> Iterator[str]:
    entries = _entries(folder)
    is_toolchain = folder not in _NO_TOOLCHAINS and any(entry.name == "bin" for entry in entries)
    for entry in entries:
        with suppress(OSError):  # It may be gone by now.
            if not _is_for_everyone(entry.stat().st_mode):
                if os.access(entry, os.X_OK if entry.is_dir() else os.R_OK):
                    yield entry.path
            elif entry.is_dir() and not _holds_only_software(entry, is_toolchain):
                yield from _search(entry.path)


def _holds_only_software(folder: os.DirEntry[str], in_toolchain: bool) -> bool:
    if folder.path.startswith(("/etc/", "/private/etc/")):
        return False
    if folder.path in _SYSTEM_PROGRAMS or _PACKAGES.fullmatch(folder.name):
        return True
    return in_toolchain and bool(_BESIDE_BIN.fullmatch(folder.name))


def _is_for_everyone(mode: int) -> bool:
    return bool(mode & (stat.S_IXOTH if stat.S_ISDIR(mode) else stat.S_IROTH))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """Leave out links: what one points at is visible only if it is shown itself."""
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry for entry in entries if not entry.is_symlink()]
    return []
