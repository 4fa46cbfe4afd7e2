"""Listing files against the index, and staging them. `paths` are literal files or folders."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from gitteam.git.command import Git
from gitteam.git.process import attempt, fields, raw, run

# Python writes this whenever a test runs, and nobody means to commit it.
ALWAYS_IGNORED = "__pycache__/"


def tracked_files(git: Git, paths: Iterable[str] = (), *, named: Iterable[str] = ()) -> list[str]:
    """List those under `paths` or whose name matches a glob in `named`; given neither, all."""
    globs = (f":(glob)**/{name}" for name in named)
    return fields(git, "ls-files", "-z", "--", *_literal(paths), *globs)


def untracked_files(
    git: Git,
    paths: Iterable[str] = (),
    *,
    with_ignored: bool = False,
    also_ignore: Iterable[str] = (),
    whole_folders: bool = False,
    empty_folders: bool = True,
) -> list[str]:
    """With `whole_folders`, a folder that holds no tracked file is listed as `name/`."""
    options = [f"--exclude={pattern}" for pattern in also_ignore]
    if not with_ignored:
        options.append("--exclude-standard")
    if whole_folders:
        options.append("--directory")
    if not empty_folders:
        options.append("--no-empty-directory")
    return fields(git, "ls-files", "-z", "--others", *options, "--", *_literal(paths))


def ignored_paths(git: Git, also_ignore: Iterable[str]) -> list[str]:
    """List the ignored files, and each wholly ignored folder as `name/`."""
    options = ("--ignored", "--exclude-standard", *(f"--exclude={each}" for each in also_ignore))
    return fields(git, "ls-files", "-z", "--others", "--directory", *options)


def tracked_and_skipped_files(git: Git) -> tuple[set[str], set[str]]:
    """List all tracked files, and those of them that a sparse checkout leaves out."""
    rows = fields(git, "ls-files", "-z", "-t")
    return {row[2:] for row in rows}, {row[2:] for row in rows if row.startswith("S")}


def ignored_tracked_files(git: Git) -> list[str]:
    return fields(git, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")


def unignored_files(git: Git, path: str) -> list[str]:
    options = ("--cached", "--others", "--exclude-standard")
    return fields(git, "ls-files", "-z", *options, "--", *_literal([path]))


def unstaged_files(git: Git, leave_out: Iterable[str] = ()) -> list[str]:
    """List changed and deleted files, and new ones that are neither ignored nor in `leave_out`."""
    excluded = ("--exclude-standard", f"--exclude={ALWAYS_IGNORED}", *_excluding(leave_out))
    return fields(git, "ls-files", "-z", "--modified", "--others", *excluded)


def added_since(git: Git, commit: str) -> list[str]:
    return fields(git, "diff-index", "--cached", "--diff-filter=A", "--name-only", "-z", commit)


def filters_of(git: Git, names: Iterable[str], *, as_staged: bool = False) -> dict[str, str]:
    """Map each of these files to the value of its `filter` attribute."""
    return attribute_values(git, "filter", names, as_staged=as_staged)


def attribute_values(
    git: Git, attribute: str, names: Iterable[str], *, as_staged: bool = False
) -> dict[str, str]:
    options = ["--cached"] if as_staged else []
    answer = raw(git, "check-attr", "-z", "--stdin", *options, attribute, stdin=_listing(names))
    items = os.fsdecode(answer).split("\0")[:-1]
    return dict(zip(items[::3], items[2::3], strict=True))


def as_checked_out(git: Git, commit: str, name: str) -> bytes:
    """Return a file's content after its filter and line endings are applied."""
    return raw(git, "cat-file", "--filters", f"{commit}:{name}")


def blob_id_as_added(git: Git, name: str, content: bytes) -> str:
    """Return the id that `git add` would give a file with this content. Nothing is stored."""
    return run(git, "hash-object", "--stdin", f"--path={name}", stdin=content)


def submodule_commits(git: Git) -> dict[str, str]:
    rows = (row for row in fields(git, "ls-files", "-z", "--stage") if row.startswith("160000 "))
    return {row.partition("\t")[2]: row.split()[1] for row in rows}


def is_ignored(git: Git, path: Path) -> bool:
    return attempt(git, "check-ignore", "-q", str(path)).returncode == 0


def has_conflicts(git: Git) -> bool:
    return bool(run(git, "ls-files", "--unmerged"))


def index_file(git: Git) -> Path:
    return git.cwd / run(git, "rev-parse", "--git-path", "index")


def read_tree(git: Git, commit: str) -> None:
    run(git, "read-tree", commit)


def write_tree(git: Git) -> str:
    return run(git, "write-tree")


def add_all(git: Git, *, tracked_only: bool = False) -> None:
    run(git, "add", "--update" if tracked_only else "--all")


def add_to_index(git: Git, names: Collection[str]) -> None:
    """Stage these files. Unlike `git add`, this never runs git in a nested repository."""
    _update_index(git, names, "--add", "--remove", "--replace", "--stdin")


def add_content(git: Git, name: str, mode: str, content: bytes) -> None:
    """Stage a file as if it had this content on disk."""
    blob = run(git, "hash-object", "-w", "--stdin", f"--path={name}", stdin=content)
    _update_index(git, [f"{mode} {blob}\t{name}"], "--index-info")


def add_stored_content(git: Git, name: str, mode: str, content: bytes) -> None:
    """Stage a file with exactly this content: no filter or line ending is applied."""
    blob = run(git, "hash-object", "-w", "--stdin", "--no-filters", stdin=content)
    _update_index(git, [f"{mode} {blob}\t{name}"], "--index-info")


def unsafe_line_endings(git: Git, names: Collection[str]) -> list[str]:
    """Stage these files, and list those that `core.safecrlf = true` would refuse."""
    git = git.with_settings("core.safecrlf=warn")
    stderr = attempt(git, "update-index", "-z", "--add", "--stdin", stdin=_listing(names)).stderr
    return re.findall(r"(?m)^(?>.*?of )('.*', \w+ will be replaced by \w+)", os.fsdecode(stderr))


def unstage_since(git: Git, commit: str) -> None:
    """Undo in the index each addition and edit since `commit`. Deletions and submodules stay."""
    options = ("--cached", "-z", "--diff-filter=AMT", "--ignore-submodules=all")
    listing = fields(git, "diff-index", *options, commit)
    entries = []
    for row, name in zip(listing[::2], listing[1::2], strict=True):
        old_mode, _, old_id, *_ = row.removeprefix(":").split()
        entries.append(f"{old_mode} {old_id}\t{name}")
    _update_index(git, entries, "--index-info")


def write_files(git: Git, names: Iterable[str]) -> None:
    """Create these files as the index has them."""
    raw(git, "checkout-index", "-z", "--stdin", stdin=_listing(names))


def remove_from_index(git: Git, names: Collection[str]) -> None:
    _update_index(git, names, "--force-remove", "--stdin")


def mark_unmerged(git: Git, entries: Collection[str]) -> None:
    """Replace the files' entries with those of a conflict, each `MODE ID STAGE<tab>PATH`."""
    # Mode 0 removes a path, and these lines sort before the others.
    removals = {f"0 {entry.split()[1]}\t{entry_path(entry)}" for entry in entries}
    _update_index(git, [*removals, *entries], "--index-info")


def entry_path(entry: str) -> str:
    return entry.partition("\t")[2]


def add_placeholders(git: Git, names: Iterable[str], any_object: str) -> None:
    """Make index entries for files that do not exist."""
    _update_index(git, [f"100644 {any_object}\t{name}" for name in names], "--index-info")


def clean(git: Git, keep: Iterable[str] = ()) -> None:
    """Delete all that the index lacks, even ignored files and nested repositories."""
    raw(git, "clean", "-ffdxq", *_excluding(keep))


def _update_index(git: Git, entries: Collection[str], *options: str) -> None:
    if entries:
        raw(git, "update-index", "-z", *options, stdin=_listing(entries))


def _listing(entries: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{entry}\0" for entry in sorted(entries)))


def _literal(paths: Iterable[str]) -> list[str]:
    return [f":(literal){path}" for path in paths]


def _excluding(paths: Iterable[str]) -> list[str]:
    return ["--exclude=/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path.rstrip("/")) for path in paths]
