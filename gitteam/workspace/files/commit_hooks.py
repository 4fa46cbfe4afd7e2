"""The repository's own pre-commit and commit-msg hooks, run in the sandbox."""

import os
import shlex
import shutil
from pathlib import Path

from gitteam.git.repo import Repo
from gitteam.workspace.files.tree import remove_folder

_NAMES = ("pre-commit", "commit-msg")
_COPY = "hooks"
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


def find_hooks(repo: Repo) -> Path | None:
    """The folder of the user's hooks, if it has one that runs at a commit."""
    folder = repo.hooks_folder()
    installed = any(os.access(folder / name, os.X_OK) for name in _NAMES)
    return Path(os.path.normpath(folder)) if installed else None


def place_in_tree(repo: Repo, hooks: Path) -> str | None:
    """Hooks in the checkout may call their neighbours, so they run from the same place."""
    in_tree = repo.root in hooks.parents and not hooks.is_relative_to(repo.common_dir)
    return str(hooks.relative_to(repo.root)) if in_tree else None


def copy_into_view(hooks: Path, view: Path) -> str:
    remove_folder(view / _COPY)
    (view / _COPY).mkdir()
    for program in hooks.iterdir():
        if program.is_file() and os.access(program, os.X_OK):
            shutil.copy(program, view / _COPY)
    return _COPY


def hooks_script(hooks: Path, view: Path, base: str) -> str:
    return _SCRIPT.format(hooks=shlex.quote(str(hooks)), view=shlex.quote(str(view)), base=base)
