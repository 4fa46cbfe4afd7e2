"""Decides which committed files a build gets. The project's source is not among them.

An image that held the source, or a program compiled from it, would let CI pass on old code.
"""

import io
import json
import os
import posixpath
import re
import shlex
import tarfile
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase, translate
from pathlib import PurePosixPath

from gitteam.git.objects import LINK_MODE, TreeEntry, read_blob
from gitteam.git.repo import Repo
from gitteam.sandbox.docker.image.dockerfile import Instruction

_CODE = re.compile(
    r".*\.(pyi?|pyx|[cm]?[jt]sx?|vue|go|rs|rb|php|java|kt|scala|cs|swift|exs?|erl|hs|lua|pl|pm"
    r"|c|cc|cpp|h|hpp|zig|dart)"
)
_SHELL = re.compile(r"\b(ba|da|z|k|a)?sh\b")
_SETTINGS_FOLDERS = (".devcontainer/", ".gitteam/")
# A link in the place of one of these would hide the image's own files.
_SYSTEM_FOLDER = re.compile(
    r"/(|root|home|opt|tmp|var|run|dev|proc|sys|gitteam|usr|usr/local|etc/.*)"
    r"|(/usr|/usr/local)?/(s?bin|lib\d*|etc|share|include|share/ca-certificates)"
)
# The first word of a command, or the file that it hands to an interpreter.
_SCRIPT = re.compile(
    r"(?:^|[;&|(\n])\s*(?:sudo\s+|\w+=\S*\s+)*"
    r"(?:(?:\S*/)?(?:\w*sh|source|\.|python[\d.]*|node)\s+(?:-\S+\s+)*)?[\"']?([^\s;&|)\"']+)"
)


class Context:
    """Collects the archive that is sent to the engine. Each `COPY` gets a numbered folder in it."""

    def __init__(
        self,
        repo: Repo,
        committed: Mapping[str, TreeEntry],
        manifests: Sequence[str],
        instructions: Sequence[Instruction],
    ) -> None:
        self._repo = repo
        self._files = {path: entry for path, entry in committed.items() if entry.kind == "blob"}
        is_manifest = re.compile(
            "|".join(translate(f"*/{each}") for each in manifests) or "$"
        ).match
        self._manifests = {path for path in self._files if is_manifest(f"/{path}")}
        commands = [" ".join(x.json_form or [x.rest]) for x in instructions if x.name == "RUN"]
        self._uses_chmod = any("chmod" in x.flags or "chmod" in x.rest for x in instructions)
        self._scripts = {posixpath.basename(x) for each in commands for x in _SCRIPT.findall(each)}
        self._entries: list[tuple[tarfile.TarInfo, bytes]] = []
        self._folders = 0
        self.given: dict[str, TreeEntry] = {}
        """These are the committed files that the build gets."""
        self.given_scripts: dict[bytes, str] = {}
        """This maps the content of each of the project's scripts that the build got to its path."""

    def matching(self, pattern: str) -> list[str]:
        """List the committed files and folders that one source of a `COPY` names."""
        if pattern == ".":
            return [pattern]
        depth = pattern.count("/") + 1
        starts = {"/".join(path.split("/")[:depth]) for path in self._files}
        return sorted(each for each in starts if each == pattern or fnmatchcase(each, pattern))

    def is_file(self, path: str) -> bool:
        return path in self._files

    def files_in(self, folder: str) -> dict[str, str]:
        """Map the name of each file under `folder` to its path in the repository."""
        prefix = "" if folder == "." else f"{folder}/"
        return {path.removeprefix(prefix): path for path in self._files if path.startswith(prefix)}

    def is_needed(self, path: str, *, named: bool) -> bool:
        """Tell whether the build gets this file. It is `named` if a `COPY` asks for just it."""
        if self._files[path].mode == LINK_MODE:
            return False
        if path in self._manifests or path.startswith(_SETTINGS_FOLDERS):
            return True
        return posixpath.basename(path) in self._scripts or (named and not _CODE.fullmatch(path))

    def add_files(self, files: Mapping[str, str], mode: int | None) -> str:
        """Add a folder with these committed files under these names, and return its name."""
        folder = self._new_folder()
        for name, path in files.items():
            entry = self.given[path] = self._files[path]
            content = read_blob(self._repo.git, entry.id)
            self._add_file(f"{folder}/{name}", content, mode or int(entry.mode[3:], 8))
            is_script = content.startswith(b"#!") or (content and path.endswith(".sh"))
            if is_script and not path.startswith(_SETTINGS_FOLDERS):
                self.given_scripts[content] = path
        return folder

    def add_links(self, links: Mapping[str, str], destination: str) -> str:
        """Add links to these paths in the workspace, and return the `COPY` that places them."""
        folder = self._new_folder()
        for name, path in links.items():
            target = str(self._repo.root / path)
            if script := self._executable_stand_in(path, destination):
                self._add_file(f"{folder}/{name}", os.fsencode(script), 0o755)
            else:
                self._add_link(f"{folder}/{name}", target)
        return f"COPY {json.dumps([f'{folder}/', f'{destination}/'])}"

    def links_for(self, source: str, destination: str) -> tuple[str, dict[str, str]]:
        """Return the folder of the image and the links in it that stand for a copied folder."""
        files = self.files_in(source)
        # A folder with a manifest stays, because the build may have installed packages in it.
        manifests = (name for name, path in files.items() if path in self._manifests)
        kept = {str(parent) for name in manifests for parent in PurePosixPath(name).parents}
        parent, last = posixpath.split(destination)
        if not kept and last == posixpath.basename(source) and not is_system_folder(destination):
            return parent, {last: source}
        names = {_outermost_part(name, kept) for name in files}
        if is_system_folder(destination):
            tops = names & {name.partition("/")[0] for name in files}
            folders = tops - files.keys()
            names = tops - {x for x in folders if is_system_folder(posixpath.join(destination, x))}
        return destination, {name: posixpath.normpath(f"{source}/{name}") for name in sorted(names)}

    def archive(self, dockerfile: str) -> io.BytesIO:
        data, text = io.BytesIO(), dockerfile.encode()
        with tarfile.open(fileobj=data, mode="w") as archive:
            for entry, content in [(tarfile.TarInfo("Dockerfile"), text), *self._entries]:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
        data.seek(0)
        return data

    def _executable_stand_in(self, path: str, destination: str) -> str | None:
        """A link would not do for a script that only the Dockerfile makes executable."""
        entry = self._files.get(path)
        is_program = destination.endswith("bin") or (self._uses_chmod and path.endswith(".sh"))
        if not (is_program and entry and entry.mode == "100644"):
            return None
        first_line = os.fsdecode(read_blob(self._repo.git, entry.id).partition(b"\n")[0]).strip()
        interpreter = first_line[2:] if first_line.startswith("#!") else "/bin/sh"
        target = shlex.quote(str(self._repo.root / path))
        if _SHELL.search(interpreter):
            return f"#!{interpreter}\n. {target}\n"
        return f'#!/bin/sh\nexec {interpreter} {target} "$@"\n'

    def _new_folder(self) -> str:
        self._folders += 1
        entry = tarfile.TarInfo(str(self._folders))
        entry.type, entry.mode = tarfile.DIRTYPE, 0o755
        self._entries.append((entry, b""))
        return entry.name

    def _add_file(self, name: str, content: bytes, mode: int) -> None:
        entry = tarfile.TarInfo(name)
        entry.mode = mode
        self._entries.append((entry, content))

    def _add_link(self, name: str, target: str) -> None:
        entry = tarfile.TarInfo(name)
        entry.type, entry.linkname = tarfile.SYMTYPE, target
        self._entries.append((entry, b""))


def is_system_folder(path: str) -> bool:
    """What is copied into such a folder joins the system's own files, and configures the system."""
    return bool(_SYSTEM_FOLDER.fullmatch(path))


def _outermost_part(name: str, kept: set[str]) -> str:
    parents = map(str, reversed(PurePosixPath(name).parents[:-1]))
    return next((parent for parent in parents if parent not in kept), name)
