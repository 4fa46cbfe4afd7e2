"""A driver that has the user's rights cannot reach what agents wrote, however it tries."""

import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gitteam.git.command import DriverFailed
from gitteam.git.index import add_content, as_checked_out, write_tree
from gitteam.git.merges import merge_tree
from gitteam.git.objects import read_blob
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from tests.support.filters import break_bubblewrap, use_filter
from tests.support.project import need


@pytest.fixture(params=["bubblewrap", "landlock"], autouse=True)
def mechanism(request, monkeypatch, tmp_path):
    if request.param == "landlock":
        break_bubblewrap(monkeypatch, tmp_path)


def cleaned(project, tmp_path, script):
    """Return what a script outside the repository makes of a file."""
    (tmp_path / "own.sh").write_text(script)
    project.write({".git/info/attributes": "*.sec filter=x\n"})
    project.git("config", "filter.x.clean", f"sh {tmp_path}/own.sh")
    return stored(project)


def stored(project):
    git = Repo.discover(project.root).tree_git
    add_content(git, "a.sec", "100644", b"plain\n")
    return read_blob(git, ":a.sec")


@pytest.mark.parametrize("way", ["second script", "editable install", "workspace", "worktree"])
def test_what_an_agent_wrote_does_not_run(project, tmp_path, way):
    folder = project.root
    if way == "workspace":
        folder = TeamPaths(project.repo).workspaces
        folder.mkdir()
    elif way == "worktree":
        # A bare clone's worktrees are often inside its git folder, which stays visible.
        folder = project.root / ".git/linked"
        project.git("worktree", "add", "--detach", str(folder))
    (folder / "landed.py").write_text(f"open('{tmp_path}/ran', 'w')")
    step = f"{sys.executable} {folder}/landed.py"
    if way == "editable install":
        (tmp_path / "project.pth").write_text(str(folder))
        step = f"{sys.executable} -c 'import site; site.addsitedir(\"{tmp_path}\"); import landed'"
    (tmp_path / "second.sh").write_text(step)

    # The script exits with 0 although its first step fails.
    with pytest.raises(DriverFailed, match=r"(?s)filter `x`.*landed.*could not read your checkout"):
        cleaned(project, tmp_path, f"sh {tmp_path}/second.sh; cat")
    assert not (tmp_path / "ran").exists()


def test_a_merge_driver_that_misses_a_file_is_no_conflict(project, tmp_path):
    project.commit({".gitattributes": "f merge=m\n", "f": "1\n", "m.sh": f"touch {tmp_path}/ran"})
    base, ours = project.repo.head(), project.commit({"f": "2\n"})
    project.git("reset", "--hard", base)
    theirs = project.commit({"f": "3\n"})
    (tmp_path / "second.sh").write_text(f"sh {project.root}/m.sh")
    (tmp_path / "own.sh").write_text(f"sh {tmp_path}/second.sh")
    project.git("config", "merge.m.driver", f"sh {tmp_path}/own.sh %A")
    with pytest.raises(DriverFailed, match="merge driver `m`"):
        merge_tree(Repo.discover(project.root).tree_git, ours, theirs)
    assert not (tmp_path / "ran").exists()


def test_it_keeps_keys_variables_and_the_network(project, tmp_path, monkeypatch):
    (Path.home() / ".key").write_text("home\n")
    project.write({".git/key": "git\n"})
    monkeypatch.setenv("MY_KEY", "variable")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        script = f"""set -e
            cat ~/.key "$(git rev-parse --git-common-dir)/key"; echo $MY_KEY
            {sys.executable} -c "{connect}"
            copy=$(mktemp); cat /dev/stdin > $copy; cat $copy; mv $copy ~/moved"""
        assert cleaned(project, tmp_path, script) == b"home\ngit\nvariable\nplain\n"


@pytest.mark.slow
def test_gpg_reaches_its_agent(project, monkeypatch):
    need(shutil.which("gpg-agent"), "gpg-agent")
    # The path of the agent's socket must be short.
    with tempfile.TemporaryDirectory() as home:
        monkeypatch.setenv("GNUPGHOME", home)
        new_key = ["gpg", "--batch", "--passphrase=", "--quick-gen-key", "me", "future-default"]
        try:
            subprocess.run(new_key, check=True, capture_output=True)
            use_filter(project, clean="gpg -ear me", smudge="gpg -qd")
            assert stored(project).startswith(b"-----BEGIN PGP MESSAGE")
            git = Repo.discover(project.root).tree_git
            assert as_checked_out(git, write_tree(git), "a.sec") == b"plain\n"
        finally:
            subprocess.run(["gpgconf", "--kill", "all"], check=True)
