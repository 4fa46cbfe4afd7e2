"""Decides where the shell command of a filter or merge driver may run.

`workspace/drivers/` gives a command either the repository's files or the user's rights, never both.
So a wrong guess here can only make a command fail.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from itertools import dropwhile, groupby
from pathlib import Path

_GIT_EXTENSION = re.compile(r"""["']?(/\S*/)?(git[- ]lfs|git-crypt)["']?( [-\w%]+)*""")
_TEXT_TOOLS = {
    *("awk", "base32", "base64", "bzip2", "cat", "cp", "cut", "dos2unix", "echo", "expand"),
    *("false", "grep", "gunzip", "gzip", "head", "iconv", "jq", "printf", "rev", "sed", "sort"),
    *("tac", "tail", "tr", "true", "unexpand", "uniq", "unix2dos", "xxd", "xz", "zcat", "zstd"),
}
_KEY_TOOLS = {
    *("age", "ansible-vault", "git-agecrypt", "git-crypt", "gpg", "gpg2", "openssl", "rage"),
    *("sops", "strongbox", "transcrypt"),
}
_SHELLS = {"sh", "bash", "dash", "zsh"}
_SHELL_WORDS = {".", "case", "cd", "command", "eval", "exec", "exit", "export", "for", "if", "set"}
_OPENS_A_FILE = re.compile(r"%f|--show-toplevel|GIT_WORK_TREE|\bpwd\b", re.IGNORECASE)
_SYSTEM_FOLDERS = ("/bin", "/dev", "/nix", "/opt/homebrew", "/snap", "/usr/bin", "/usr/lib")


class Kind(Enum):
    GIT_EXTENSION = auto()
    """Git LFS or git-crypt. It runs as it is, because it runs no file of the repository."""
    TEXT_TOOL = auto()
    """Such as `sed`. It runs as a private command does, but agents may see it."""
    PRIVATE = auto()
    """It may need a key. It runs with the user's rights, and cannot read agents' files."""
    SANDBOXED = auto()
    """It may run files of the repository, so it runs in a sandbox that holds them."""


def kind_of(command: str, checkout: Path) -> Kind:
    try:
        programs = list(_programs(command))
    except ValueError:  # Its quotes do not match.
        return Kind.SANDBOXED
    on_path = (shutil.which(name) for name in programs if "/" not in name)
    paths = [*named_paths(command, checkout), *(checkout / each for each in on_path if each)]
    if any(_is_project_file(path, checkout) for path in paths):
        return Kind.SANDBOXED
    if _GIT_EXTENSION.fullmatch(command):
        return Kind.GIT_EXTENSION
    names = {os.path.basename(program) for program in programs}
    uses_git_folder = re.search(r"--git-(common-)?dir|\$\{?GIT_DIR\b", command)
    if names & _KEY_TOOLS or uses_git_folder or any(map(_is_users_own, paths)):
        return Kind.PRIVATE
    if names <= _TEXT_TOOLS and not _OPENS_A_FILE.search(command) and str(checkout) not in command:
        return Kind.TEXT_TOOL
    return Kind.SANDBOXED


def named_paths(command: str, checkout: Path) -> Iterator[Path]:
    """Yield each file that the command names, and each path that starts with `./`."""
    quoted = re.findall(r"""["']([^"']+)["']""", command)
    for word in (*quoted, *re.split(r"""[\s"'`=:@<>|&;()]+""", command)):
        path = checkout / os.path.expanduser(os.path.expandvars(word))
        # A plain word, such as `clean`, is an argument even if a file has that name.
        if word.startswith("./") or (re.search("[./$]", word) and os.path.isfile(path)):
            yield Path(os.path.normpath(path))


def missing_program(commands: Iterable[str], checkout: Path) -> str | None:
    """Return the first program that one of the commands starts with and that does not exist."""
    for command in commands:
        found = re.match(r"[\w./+-]+(?=\s|$)", command)
        if not found or found[0] in _SHELL_WORDS:
            continue
        if not shutil.which(checkout / found[0] if "/" in found[0] else found[0]):
            return found[0]
    return None


def _programs(command: str) -> Iterator[str]:
    """Yield the first word of each simple command, also of those in `sh -c '...'`."""
    lexer = shlex.shlex(command.replace("\n", ";"), posix=True, punctuation_chars=";|&()")
    lexer.whitespace_split = True
    for is_operator, group in groupby(lexer, lambda word: bool(re.fullmatch("[;|&()]+", word))):
        words = list(dropwhile(re.compile(r"\w+=.*|env|exec").fullmatch, group))
        if is_operator or not words:
            continue
        if os.path.basename(words[0]) in _SHELLS and words[1:2] == ["-c"]:
            yield from _programs(" ".join(words[2:3]))
        else:
            yield words[0]


def _is_project_file(path: Path, checkout: Path) -> bool:
    return any(
        each.is_relative_to(checkout) and not each.is_relative_to(checkout / ".git")
        for each in (path, Path(os.path.realpath(path)))
    )


def _is_users_own(path: Path) -> bool:
    """Tell a script or key of the user's from an installed program, such as a formatter."""
    real = Path(os.path.realpath(path))
    if any(map(real.is_relative_to, _SYSTEM_FOLDERS)) or {"node_modules", "shims"} & {*real.parts}:
        return False
    if real.parent.name != "bin":
        return True
    script = _first_line(real)
    if re.match(r"#!.*\b(ba|da|z)?sh\b", script):
        return True
    return script.startswith("#!") and not (real.parent.parent / "lib").is_dir()


def _first_line(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return os.fsdecode(file.readline(256))
    return ""
