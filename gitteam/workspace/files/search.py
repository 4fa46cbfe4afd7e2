"""Searches the text of files, in the same way for a worktree and for a commit.

`git grep` is not used, because what it skips and how it reads a pattern depend on attributes, the
locale and how git was built.
"""

import codecs
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import regex

from gitteam.text import plural
from gitteam.workspace.base import PathRefused, Search
from gitteam.workspace.files.globs import glob_matcher, split_globs

Contents = Iterable[tuple[str, bytes | None]]
"""Each file's name and content. That is None for a link, a submodule or a file that is too big."""

_SEARCH_SECONDS = 60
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
_LOOKS_BEYOND_MATCH = regex.compile(r"\\[AZ]|\(\?(?:<?[=!]|\w*-\w*m|>)|[*+?}]\+")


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
    pattern, deadline = _compile(search), time.monotonic() + _SEARCH_SECONDS
    found: list[str] = []
    skipped: dict[str, list[str]] = {}
    for name, data in contents:
        text, reason = _searchable_text(search, name, data)
        if reason:
            skipped.setdefault(reason, []).append(name)
            continue
        try:
            found += _results(search, name, text, _matches(search, pattern, text, deadline))
        except TimeoutError:
            raise PathRefused(
                f"The search took over {_SEARCH_SECONDS} s.", "Narrow it, or simplify the pattern."
            ) from None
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


def _searchable_text(search: Search, name: str, data: bytes | None) -> tuple[str, str]:
    """Return the file's text with LF line ends, or else the reason why it is not searched."""
    if search.is_hidden and search.is_hidden(name):
        return "", "since a rule forbids reading it"
    if data is None:
        return "", "as a link, a submodule or too large"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    if b"\0" in data[:8000]:
        return "", "binary"
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if not search.pattern.isascii() and text.count("\ufffd") > data.count("\ufffd".encode()):
        return "", "not UTF-8 (search it for ASCII text)"
    return text, ""


def _matches(
    search: Search, pattern: regex.Pattern[str], text: str, deadline: float
) -> dict[int, list[str]]:
    """Map the index of each matching line to the matches that start in it."""

    def time_left() -> float:
        return max(deadline - time.monotonic(), 1e-6)

    # One search of the whole text rules most files out, and is far quicker than one for each line.
    may_rule_out = search.multiline or not _LOOKS_BEYOND_MATCH.search(pattern.pattern)
    if not text or (may_rule_out and not pattern.search(text, timeout=time_left())):
        return {}
    text = text.removesuffix("\n") if not search.multiline else text
    matches: dict[int, list[str]] = {}
    for index, piece in enumerate([text] if search.multiline else text.split("\n")):
        counted = 0
        for match in pattern.finditer(piece, timeout=time_left()):
            index += piece.count("\n", counted, match.start())
            counted = match.start()
            for offset, part in enumerate(match[0].removesuffix("\n").split("\n")):
                matches.setdefault(index + offset, []).append(part)
            if not (search.multiline or search.only_matching):
                break
    return matches


def _results(search: Search, name: str, text: str, matches: dict[int, list[str]]) -> Iterator[str]:
    if not matches:
        return
    if search.mode == "files_with_matches":
        yield name
    elif search.mode == "count":
        yield f"{name}:{len(matches)}"
    elif search.only_matching:
        yield from (f"{name}:{i + 1}:{part}" for i, parts in matches.items() for part in parts)
    else:
        lines, unshown = text.removesuffix("\n").split("\n"), 0
        for match in matches:
            first = max(match - search.before, unshown)
            if unshown and first > unshown and (search.before or search.after):
                yield "--"
            unshown = min(match + search.after + 1, len(lines))
            for index in range(first, unshown):
                mark = ":" if index in matches else "-"
                yield f"{name}{mark}{index + 1}{mark}{lines[index]}"


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {plural(more, 'other')}" if more > 0 else "")
