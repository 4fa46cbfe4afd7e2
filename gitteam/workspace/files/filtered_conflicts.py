"""Merges filtered files again, as their plain text. All calls block.

git merges files as they are stored. Its conflict markers would then go through the filter at
checkout, which fails or garbles them.
"""

import tempfile

from gitteam.git import index, objects
from gitteam.git.command import Git
from gitteam.git.history import merge_base
from gitteam.git.merges import MergedTree, merge_texts

# The first three mean that there is no filter. Git LFS leaves a pointer with markers as it is.
_KEEP_MARKERS = ("unspecified", "unset", "set", "lfs")


def with_plain_conflicts(git: Git, merged: MergedTree, ours: str, theirs: str) -> MergedTree:
    """The markers show `ours` and `theirs`, which name commits."""
    filters = index.filters_of(git, merged.conflicts)
    # Binary files have no markers, and a merge driver writes its own.
    marker = f"<<<<<<< {ours}".encode()
    names = [
        name
        for name in merged.conflicts
        if filters[name] not in _KEEP_MARKERS
        and marker in objects.read_path(git, merged.tree, name)[1]
    ]
    if not names:
        return merged
    commits = (ours, merge_base(git, ours, theirs) or ours, theirs)
    with tempfile.TemporaryDirectory() as folder:
        git = git.with_env(GIT_INDEX_FILE=f"{folder}/index")
        index.read_tree(git, merged.tree)
        for name in names:
            versions = [(commit, _plain_text(git, commit, name)) for commit in commits]
            if not any(b"\0" in text for _, text in versions):
                mode = objects.tree_entries(git, merged.tree, name)[name].mode
                index.add_content(git, name, mode, merge_texts(git, versions).text)
        return merged._replace(tree=index.write_tree(git))


def _plain_text(git: Git, commit: str, name: str) -> bytes:
    exists = objects.read_path(git, commit, name)[0] == "blob"
    return index.as_checked_out(git, commit, name) if exists else b""
