"""Finds the repository's pre-commit and commit-msg hooks, and makes a script that runs them."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from gitteam.git.repo import Repo
from gitteam.workspace.files.slots import Slot

# Hooks stage and stash, so they get a copy of the git view to write to. To them it looks like a
# commit of the whole change. They print to stderr, and the message goes to stdout.
_SCRIPT = """
scratch=$(mktemp -d) && trap 'rm -rf "$scratch"' EXIT || exit
export GIT_DIR="$scratch/git" GIT_WORK_TREE="$PWD"
cp -Rp {view} "$GIT_DIR" && echo {base} >"$GIT_DIR/HEAD" && cat >"$GIT_DIR/COMMIT_EDITMSG" || exit
if [ -x {hooks}/pre-commit ]; then {hooks}/pre-commit >&2 </dev/null || exit; fi
if [ -x {hooks}/commit-msg ]; then {hooks}/commit-msg "$GIT_DIR/COMMIT_EDITMSG" >&2 || exit; fi
cat "$GIT_DIR/COMMIT_EDITMSG"
"""


class CommitHooks(NamedTuple):
    folder: Path
    path_in_checkout: str | None
    """Hooks in the checkout may call files beside them, so they run from the same path."""


def find_hooks(repo: Repo) -> CommitHooks | None:
    folder = repo.hooks_folder()
    if not any(os.access(folder / name, os.X_OK) for name in ("pre-commit", "commit-msg")):
        return None
    folder = Path(os.path.normpath(folder))
    in_checkout = repo.root in folder.parents and not folder.is_relative_to(repo.common_dir)
    return CommitHooks(folder, str(folder.relative_to(repo.root)) if in_checkout else None)


def hooks_script(hooks: CommitHooks, slot: Slot, root: Path) -> str:
    """Return the script. Hooks from outside the checkout are first copied to the git view."""
    git_view = root / ".git"
    if hooks.path_in_checkout:
        folder = root / hooks.path_in_checkout
    else:
        folder = git_view / "hooks"
        for program in hooks.folder.iterdir():
            if program.is_file() and os.access(program, os.X_OK):
                slot.files.replace(f".git/hooks/{program.name}", program.read_bytes(), 0o777)
    view = shlex.quote(str(git_view))
    return _SCRIPT.format(hooks=shlex.quote(str(folder)), view=view, base=slot.state.base)
