"""Searches the text of files, in the same way for a worktree and for a commit.

`git grep` is not used, because what it skips and how it reads a pattern depend on attributes, the
locale and how git was built.
"""

import codecs
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import regex

from gitteam.clock import awake_time
from gitteam.text import plural
from gitteam.workspace.base import PathRefused, Search
from gitteam.workspace.files.content import is_binary, is_utf16
from gitteam.workspace.reading.globs import glob_matcher, split_globs
from gitteam.workspace.reading.search_lines import file_results, text_pieces

Contents = Iterable[tuple[str, bytes | None]]
"""Each file's name and content. That is None for a link, a submodule or a file that is too big."""

_SEARCH_SECONDS = 60
_MOST_RESULTS = 50_000
_MOST_NAMED = 10
_ENDINGS = {
    "c": "c,h",
    "cpp": "cc,cpp,cxx,h,hh,hpp,hxx",
    "css": "css,scss",
    "go": "go",
    "html": "htm,html",
    "java": "java,jsp,properties",
    "js": "cjs,js,jsx,mjs,vue",
    "json": "json",
    "md": "markdown,md,mdx",
    "py": "py,pyi",
    "ruby": "gemspec,rb",
    "rust": "rs",
    "sh": "bash,sh,zsh",
    "toml": "toml",
    "ts": "cts,mts,ts,tsx",
    "yaml": "yaml,yml",
}
_TOKEN = regex.compile(r"\\[xuU]\{(\w+)\}|\\b\{\w+\}|\\[pP]\{.*?\}|\\.|\{(?!\d+,?\d*\})")
# Models write ripgrep's patterns. Where it and the regex module differ, this is what ripgrep means.
_RIPGREP_TOKENS = {
    **dict.fromkeys((r"\<", r"\b{start}"), r"\m"),
    **dict.fromkeys((r"\>", r"\b{end}"), r"\M"),
    r"\z": r"\Z",
    "{": r"\{",
}


def files_to_search(search: Search, names: Iterable[str], folder: str, root: str) -> list[str]:
    """Keep the names that the search's globs select. Raise PathRefused if that is none."""
    if search.file_type and search.file_type not in _ENDINGS:
        raise PathRefused(
            f"The file type `{search.file_type}` is not supported.",
            f"Use `glob`, or one of these: {', '.join(_ENDINGS)}.",
        )
    names = list(names)
    of_type = search.file_type and f"*.{{{_ENDINGS[search.file_type]}}}"
    for glob in filter(None, (search.glob, of_type)):
        names = list(filter(glob_matcher(split_globs(glob), folder, root), names))
        if not names:
            raise PathRefused(
                f"Nothing was searched: no file in the path `{folder}` matches `{glob}`.",
                "To search an ignored file or folder, give it as `path`.",
            )
    return names


def search_files(
    search: Search, contents: Contents, ignored: Callable[[], Sequence[str]] = list
) -> list[str]:
    """Return the lines of the answer. If nothing matches, they name what was not searched."""
    pattern, deadline = _compile(search), awake_time() + _SEARCH_SECONDS
    found: list[str] = []
    skipped: dict[str, list[str]] = {}
    for name, data in contents:
        text, reason = _searchable(search, name, data)
        if reason:
            skipped.setdefault(reason, []).append(name)
            continue
        try:
            results = file_results(search, pattern, name, text, deadline)
            found += islice(results, _MOST_RESULTS + 1 - len(found))
        except TimeoutError:
            raise PathRefused(
                f"The search took over {_SEARCH_SECONDS} s.", "Narrow it, or simplify the pattern."
            ) from None
        if len(found) > _MOST_RESULTS:
            return [*found[:-1], f"[The search stopped after {_MOST_RESULTS:,} lines.]"]
    if found:
        return found
    skipped["ignored (give one as `path` to search it)"] = list(ignored())
    notes = [f"Not searched, {why}: {_listed(names)}" for why, names in skipped.items() if names]
    return ["The files that were searched do not have it.", *notes] if notes else []


def _compile(search: Search) -> regex.Pattern[str]:
    outside_negated_sets = regex.sub(r"\\[^n]|\[\^.*?\]", "", search.pattern)
    if not search.multiline and regex.search(r"\\n|\n", outside_negated_sets):
        raise PathRefused("The pattern has a line end.", "Set `multiline` to search across lines.")
    flags = regex.VERSION1 | regex.MULTILINE
    flags |= regex.IGNORECASE if search.ignore_case else 0
    flags |= regex.DOTALL if search.multiline else 0
    try:
        return regex.compile(_TOKEN.sub(_from_ripgrep, search.pattern), flags)
    except (regex.error, ValueError) as error:
        raise PathRefused(f"The search failed: the pattern is not valid ({error}).") from None


def _from_ripgrep(token: regex.Match[str]) -> str:
    if token[1]:
        return f"\\U{int(token[1], 16):08x}"
    return _RIPGREP_TOKENS.get(token[0], token[0])


def _searchable(search: Search, name: str, data: bytes | None) -> tuple[bytes, str]:
    """Return the file as UTF-8 without a byte order mark, or else why it is not searched."""
    if search.is_hidden and search.is_hidden(name):
        return b"", "since a rule forbids reading it"
    if data is None:
        return b"", "as a link, a submodule or too large"
    if is_utf16(data):
        data = data.decode("utf-16", "replace").encode()
    if is_binary(data):
        return b"", "binary"
    if not search.pattern.isascii():
        replaced = sum(piece.count("\ufffd") for piece in text_pieces(data))
        if replaced > data.count("\ufffd".encode()):
            return b"", "not UTF-8 (search it for ASCII text)"
    return data.removeprefix(codecs.BOM_UTF8), ""


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {plural(more, 'other')}" if more > 0 else "")
