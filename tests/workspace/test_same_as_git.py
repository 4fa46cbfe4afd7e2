"""For random settings, attributes and edits, a workspace gives the tree of `git add -A`."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from tests.support.project import Project
from tests.support.workspaces import ci, task, under

SEEDS = int(os.getenv("GITTEAM_TEST_SEEDS", "12"))
NAMES = ["a.txt", "B.txt", "run.sh", "x.log", "d/c.txt", "d/e/f.py", "d/g.dat", "logs/h.py", "ü v"]
TEXTS = [
    b"",
    b"one\n",
    b"a\r\nb\r\n",
    b"a\nb\r\nc",
    b"$Id$\n",
    b"$Id: 1 $\r\n",
    b"\0\1\r\n",
    b"\xe9\n",
]
PATTERNS = ["*", "*.txt", "*.py", "*.dat", "*.log", "d/**", "b.txt", "run.sh"]
ATTRIBUTES = [
    *("text", "-text", "text=auto", "eol=crlf", "eol=lf", "text=auto eol=crlf", "binary", "ident"),
    *("filter=rot", "filter=own", "filter=unknown", "-filter", "working-tree-encoding=ISO-8859-1"),
]
IGNORES = ["*.log", "logs/", "!x.log", "d/e", "*.TXT", "*.dat", "!*.py", "/a.txt"]
CONVERSIONS = {
    "core.autocrlf": ["true", "input", "false"],
    "core.eol": ["crlf", "lf"],
    "core.safecrlf": ["warn", "false"],
    "filter.rot.required": ["true", "false"],
}
# These describe the user's disk. A clone finds out for itself, and so must a workspace.
DISK = {"core.fileMode": "false", "core.symlinks": "false", "core.ignoreCase": "true"}
FORGET_DELETED = (
    "git diff-files -z --name-only --diff-filter=D | git update-index -z --force-remove --stdin"
)
ROT13 = "tr a-zA-Z n-za-mN-ZA-M"


def lines(rng, make):
    return "".join(f"{make(rng)}\n" for _ in range(rng.randrange(4))).encode()


def attribute(rng):
    return f"{rng.choice(PATTERNS)} {rng.choice(ATTRIBUTES)}"


def ignore(rng):
    return rng.choice(IGNORES)


def rule_file(rng):
    name, make = rng.choice([(".gitattributes", attribute), (".gitignore", ignore)])
    return rng.choice(["", "", "d/"]) + name, lines(rng, make)


def write(name, data):
    escaped = "".join(f"\\{byte:03o}" for byte in data)
    return f"mkdir -p \"$(dirname '{name}')\"; rm -rf '{name}'; printf '{escaped}' > '{name}'"


def edit(rng):
    name = rng.choice(NAMES)
    folder, file = os.path.split(name)
    return rng.choice(
        [
            *[write(name, rng.choice(TEXTS))] * 4,
            *[write(*rule_file(rng))] * 2,
            f"rm -f '{name}'",
            f"rm -f {rule_file(rng)[0]}",
            f"[ -L '{name}' ] || chmod {rng.choice('+-')}x '{name}'",
            f"mv '{name}' '{os.path.join(folder, file.swapcase())}'",
            f"ln -sfn nowhere '{name}'",
            f"rm -f '{name}'; " + write(f"{name}/in.txt", rng.choice(TEXTS)),
        ]
    )


def configure(repository, settings, info):
    for key, value in settings.items():
        repository.git("config", key, value)
    repository.write(info)


def shell(script, folder):
    subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True)


def files_in(folder):
    paths = (p for p in folder.rglob("*") if ".git" not in p.parts and not p.is_dir())
    return {str(p.relative_to(folder)): p.is_symlink() or p.read_bytes() for p in paths}


@under("none")
@pytest.mark.parametrize("seed", range(SEEDS))
async def test_the_tree_is_that_of_an_ordinary_clone(open_pool, project, tmp_path, seed):
    rng = random.Random(seed)
    own_filter = tmp_path / "own.sh"
    own_filter.write_text("tr 0-9 5-90-4\n")
    (tmp_path / "attributes").write_bytes(lines(rng, attribute))
    (tmp_path / "ignore").write_bytes(lines(rng, ignore))
    settings = {
        **{key: rng.choice(values) for key, values in CONVERSIONS.items() if rng.random() < 0.6},
        **dict.fromkeys(["filter.rot.clean", "filter.rot.smudge"], ROT13),
        **dict.fromkeys(["filter.own.clean", "filter.own.smudge"], f"sh {own_filter}"),
        "core.attributesFile": str(tmp_path / "attributes"),
        "core.excludesFile": str(tmp_path / "ignore"),
    }
    info = {".git/info/attributes": lines(rng, attribute), ".git/info/exclude": lines(rng, ignore)}
    configure(project, settings, info)
    project.write({name: rng.choice(TEXTS) for name in rng.sample(NAMES, 5)})
    project.write(dict(rule_file(rng) for _ in range(3)))
    project.git("add", "--all", "--force")
    project.git("commit", "-m", "Start")
    configure(project, {key: value for key, value in DISK.items() if rng.random() < 0.5}, {})

    def clone(name, commit):
        project.git("clone", "--no-checkout", ".", str(tmp_path / name))
        copy = Project(tmp_path / name)
        configure(copy, settings, info)
        copy.git("checkout", "-f", commit)
        return copy

    pool = await open_pool()
    await (await pool.open(ci(project))).close()
    workspace, ordinary = await pool.open(task(project)), clone("ordinary", "main")
    # Whether git reads an untouched file again depends on the clock, so all files are touched.
    touch = "find . -name .git -prune -o -type f -exec touch -d 2001-01-01 {} +"
    for script in (*(edit(rng) for _ in range(rng.randint(1, 8))), touch):
        shell(script, Path(workspace.root))
        shell(script, ordinary.root)
        if rng.random() < 0.3:
            await workspace.snapshot("Saved on the way")
            # Like a commit, a save stops tracking the files that are gone.
            shell(FORGET_DELETED, ordinary.root)
    ordinary.git("add", "--all")
    commit = (await workspace.snapshot("Done")).commit

    expected = ordinary.git("ls-tree", "-r", ordinary.git("write-tree"))
    assert project.git("ls-tree", "-r", commit) == expected
    reused = await pool.open(ci(project, commit))
    assert files_in(Path(reused.root)) == files_in(clone("fresh", commit).root)
