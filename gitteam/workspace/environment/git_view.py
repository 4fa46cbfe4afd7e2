"""The git directory that commands see: the repository's objects, and nothing of the user's.

It is built up from nothing, so no credential, stash or state of gitteam's can be in it.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from gitteam.git.refs import list_refs
from gitteam.git.repo import Repo
from gitteam.workspace.environment.dependencies import left_out
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.tree import Tree

USER_CONFIG = "user-config"
_USER_SETTINGS = (
    "[user]\nname = gitteam\nemail = gitteam@localhost\n"
    "[safe]\ndirectory = *\n[core]\npager = cat\n"
)


def object_folders(repo: Repo) -> list[Path]:
    """The repository's own, and those that it borrows from."""
    folders = [
        Path(repo.git.env.get("GIT_OBJECT_DIRECTORY", repo.common_dir / "objects")).resolve()
    ]
    for folder in folders:
        if (alternates := folder / "info/alternates").exists():
            names = os.fsdecode(alternates.read_bytes()).splitlines()
            borrowed = ((folder / name).resolve() for name in names)
            folders += [each for each in borrowed if each.is_dir() and each not in folders]
    return folders


def visible_refs(repo: Repo, target: str | None) -> bytes:
    branches = (f"refs/heads/{name}" for name in (target, "main", "master") if name)
    refs = list_refs(repo.git, "refs/tags", "refs/remotes", *branches)
    return os.fsencode("".join(f"{commit} {name}\n" for name, commit in refs.items()))


def write_git_view(
    repo: Repo, slot: Slot, refs: bytes, seen_at: Path, objects: Iterable[Path]
) -> None:
    """`seen_at` and `objects` are where commands find the view and the repository's objects."""
    head = slot.state.head
    settings = "[core]\nrepositoryformatversion = 1\ncheckStat = minimal\n"
    settings += "[extensions]\nobjectformat = sha256\n" * (len(head) == 64)
    contents = {
        "HEAD": f"{head}\n".encode(),
        "config": settings.encode(),
        USER_CONFIG: _USER_SETTINGS.encode(),
        "packed-refs": refs,
        "objects/info/alternates": os.fsencode("".join(f"{folder}\n" for folder in objects)),
        "info/exclude": b"".join(os.fsencode(f"/{name}\n") for name in left_out(slot)),
    }
    view = Tree(slot.git_view, seen_at)
    view.make_folder("refs")
    for name, data in contents.items():
        view.write(name, data)
    for source in (slot.index, repo.common_dir / "shallow"):
        view.remove(source.name)
        if source.exists():
            shutil.copy2(source, slot.git_view)
    Tree(slot.tree, slot.tree).replace(".git", b"gitdir: " + os.fsencode(seen_at) + b"\n")
