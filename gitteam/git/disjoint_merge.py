"""Merges two trees that changed different files. Most merges are such, and git needs three runs."""

from gitteam.git.command import Git
from gitteam.git.new_objects import NewObjects, format_of
from gitteam.git.object_reader import shared_reader, tree_children
from gitteam.git.objects import TreeEntry


def merge_if_disjoint(git: Git, base: str, ours: str, theirs: str) -> str | None:
    """Return the tree that git's merge of these trees would give, or None if git has to decide."""
    objects = NewObjects(git, format_of(base))
    merged = _merge_folder(git, objects, [base, ours, theirs])
    if merged:
        objects.store()
    return merged


def _merge_folder(git: Git, objects: NewObjects, ids: list[str]) -> str | None:
    trees = [tree for tree in map(shared_reader(git).read, ids) if tree]
    if len(trees) < len(ids):
        return None
    base, ours, theirs = map(tree_children, trees)
    merged = dict(ours)
    for name in {name for name, _ in base.items() ^ theirs.items()}:
        if ours.get(name) == base.get(name):
            entry = theirs.get(name)
        else:
            # Even the same deletion on both sides may be half of two different renames.
            versions = (side.get(name) for side in (base, ours, theirs))
            folders = [each.id for each in versions if each and each.kind == "tree"]
            if len(folders) < len(ids) or not (folder := _merge_folder(git, objects, folders)):
                return None
            entry = TreeEntry("40000", "tree", folder)
        if entry:
            merged[name] = entry
        else:
            del merged[name]
    return objects.add_tree(merged) if merged else None
