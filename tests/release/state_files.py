"""Saves a repository with gitteam's state as text, and restores it in another place.

A recorded folder holds:

    repository.fast-export   every commit and ref; importing it gives the same commit ids
    state.json               the files of .git/gitteam/
    workspaces.json          the files of the repository's folder in GITTEAM_HOME
    reports/                 what the release's commands printed with --json

The two JSON files map each path to its lines, or to null for a folder, because git cannot track
an empty folder or a file named `.git`. A git index is kept as the lines of `git ls-files --stage`.
"""

import hashlib
import json
import os
import subprocess

PROJECT = "@PROJECT@"
# fast-export leaves out commits that no ref leads to, such as a candidate that has not landed.
DANGLING = "refs/dangling/"


def git(project, *args, stdin=b"", **env):
    environment = {**os.environ, **{name: str(value) for name, value in env.items()}}
    return subprocess.check_output(["git", *args], cwd=project, input=stdin, env=environment)


def workspaces_of(project, data_home):
    """The folder's name is part of the format: a release that changes it strands unsaved work."""
    return data_home / hashlib.sha256(os.fsencode(project / ".git")).hexdigest()[:12]


def report_file(folder, command):
    return folder / "reports" / f"{command.replace(' --', '_').replace(' ', '_')}.txt"


def save(project, data_home, reports, folder):
    for line in git(project, "fsck", "--no-reflogs", "--no-progress").decode().splitlines():
        if line.startswith("dangling commit "):
            commit = line.split()[-1]
            git(project, "update-ref", DANGLING + commit, commit)
    texts = {
        folder / "repository.fast-export": git(project, "fast-export", "--all").decode(),
        folder / "state.json": _pack(project / ".git/gitteam", project),
        folder / "workspaces.json": _pack(next(data_home.glob("*/owner.json")).parent, project),
        **{report_file(folder, command): text for command, text in reports.items()},
    }
    (folder / "reports").mkdir(parents=True)
    for path, text in texts.items():
        assert str(project.parent) not in text, f"{path.name} holds a path of this machine"
        path.write_bytes(text.encode())


def restore(folder, project, data_home):
    project.mkdir()
    git(project, "init", "-q", "--initial-branch=main", "--object-format=sha1")
    git(project, "fast-import", "--quiet", stdin=(folder / "repository.fast-export").read_bytes())
    deletions = git(project, "for-each-ref", "--format=delete %(refname)", DANGLING)
    git(project, "update-ref", "--stdin", stdin=deletions)
    git(project, "reset", "-q", "--hard")
    _unpack(folder / "state.json", project / ".git/gitteam", project)
    _unpack(folder / "workspaces.json", workspaces_of(project, data_home), project)


def _pack(root, project):
    files = {}
    for path in sorted(root.rglob("*")):
        if path.name in ("data-folders.json", "owner.json") or "workspaces" in path.parts[-2:]:
            continue  # These hold paths of this machine, and gitteam does without them.
        lines = None
        if path.is_file():
            if path.name == "index":
                data = git(project, "ls-files", "--stage", GIT_INDEX_FILE=path)
            else:
                data = path.read_bytes()
            lines = data.decode().replace(str(project), PROJECT).splitlines(keepends=True)
        files[str(path.relative_to(root))] = lines
    return json.dumps(files, indent=0) + "\n"


def _unpack(packed, root, project):
    root.mkdir(mode=0o700)
    indexes = []
    for name, lines in json.loads(packed.read_bytes()).items():
        path = root / name
        data = "".join(lines or []).replace(PROJECT, str(project)).encode()
        if lines is None:
            path.mkdir(mode=0o700)
        elif path.name == "index":
            git(project, "update-index", "--index-info", stdin=data, GIT_INDEX_FILE=path)
            indexes.append(path)
        else:
            path.write_bytes(data)
    for index in indexes:
        if (tree := index.with_name("tree")).is_dir():
            places = {"GIT_DIR": project / ".git", "GIT_WORK_TREE": tree, "GIT_INDEX_FILE": index}
            git(tree, "update-index", "-q", "--refresh", **places)
