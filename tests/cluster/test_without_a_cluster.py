"""Tests the parts of the cluster that need no running Ray."""

import os
import subprocess
import sys

import pytest

from gitteam.agent.wiring import open_workspaces
from gitteam.cluster.mirror import CheckoutCopy, LeaseBranch, Mirror
from gitteam.config import Config
from gitteam.errors import GitteamError, Refused
from gitteam.git import process
from gitteam.git.index import blob_id_as_added
from gitteam.git.objects import pack
from gitteam.secrets import Secrets
from gitteam.workspace.cleanup import save_abandoned_work
from tests.support.workspaces import task

ABANDON = """
import asyncio, os
from gitteam.api import Team
from gitteam.git.refs import commit_of
from gitteam.secrets import Secrets
from gitteam.workspace.base import Lease
from gitteam.agent.wiring import open_workspaces

async def main():
    team = Team(sandbox="none")
    pool = await open_workspaces(team.paths, team.config, Secrets())
    head = commit_of(team.paths.repo.git, "HEAD")
    workspace = await pool.open(Lease(purpose="scratch", commit=head, branch="work"))
    await workspace.write("unsaved", b"kept")
    os._exit("ray" in __import__("sys").modules)

asyncio.run(main())
"""


def test_only_what_the_other_side_lacks_is_sent(project, tmp_path):
    large = os.urandom(200_000)
    project.commit({"large": large})
    git, mirror = project.repo.git, Mirror(tmp_path / "node", "sha1")
    checkout = CheckoutCopy.of(project.repo, Config())
    mirror.update_checkout(pack(git, [checkout.head], mirror.commits()), checkout)
    assert (mirror.repo.root / "large").read_bytes() == large

    edited = project.commit({"large": large + b"more"})
    objects = pack(git, [edited], [*mirror.commits(), "1" * 40])
    mirror.receive(objects, {"refs/heads/main": edited})
    assert len(objects) < 2000
    assert process.raw(mirror.repo.git, "show", "main:large") == large + b"more"

    # One checkpoint is no ancestor of the next.
    first = project.commit({"new": os.urandom(200_000)})
    project.git("reset", "--soft", "HEAD^")
    assert len(pack(git, [project.commit({"small": "1"})], [first])) < 2000


def test_a_node_forgets_a_file_that_is_no_longer_granted(project, tmp_path):
    project.write({".env": "TOKEN=1", "other": ""})
    mirror = Mirror(tmp_path / "node", "sha1")
    for copy in ((".env",), ()):
        checkout = CheckoutCopy.of(project.repo, Config(copy=copy))
        assert not mirror.has_checkout(checkout.digest)
        mirror.update_checkout(pack(project.repo.git, [checkout.head], mirror.commits()), checkout)
        assert mirror.has_checkout(checkout.digest)
        assert set(os.listdir(mirror.repo.root)) == {".git", "README.md", *copy}


def test_a_node_gets_the_line_endings_and_the_filters_that_hold_no_key(project, tmp_path):
    project.write({".git/info/attributes": "*.sec filter=x\n"})
    settings = {"core.autocrlf": "input", "filter.x.clean": "base64"}
    for key, value in {**settings, "filter.unused.clean": "openssl enc -k hunter2"}.items():
        project.git("config", key, value)
    mirror, checkout = Mirror(tmp_path / "node", "sha1"), CheckoutCopy.of(project.repo, Config())
    mirror.update_checkout(pack(project.repo.git, [checkout.head], []), checkout)
    assert b"hunter2" not in checkout.settings
    assert blob_id_as_added(mirror.repo.tree_git, "a.sec", b"a") == blob_id_as_added(
        project.repo.git, "stored", b"YQ==\n"
    )
    assert mirror.repo.settings["core.autocrlf"] == "input"

    project.write({".git/info/attributes": "*.sec filter=unused\n"})
    with pytest.raises(GitteamError, match="filter `unused`"):
        CheckoutCopy.of(project.repo, Config())


def test_content_that_would_not_reach_the_nodes_is_refused(project):
    project.commit({"art/.gitattributes": "# *.png filter=lfs\n"})
    assert CheckoutCopy.of(project.repo, Config()).head == project.git("rev-parse", "HEAD")
    head = project.commit({"art/.gitattributes": "*.psd filter=lfs\n"})
    with pytest.raises(GitteamError, match="LFS"):
        CheckoutCopy.of(project.repo, Config())
    project.commit({"art/.gitattributes": None})
    project.git("update-index", "--add", "--cacheinfo", f"160000,{head},module")
    with pytest.raises(GitteamError, match="Submodules"):
        CheckoutCopy.of(project.repo, Config())


def test_a_branch_that_a_person_has_checked_out_is_not_moved(project):
    lease = task(project)
    branch, later = LeaseBranch(project.repo, lease.branch, lease.commit), project.commit({"a": ""})
    project.git("switch", "-qc", lease.branch, lease.commit)
    with pytest.raises(Refused, match="is checked out"):
        branch.move_to(later)
    assert project.git("rev-parse", "HEAD") == lease.commit


def test_work_of_a_killed_local_run_which_never_imported_ray_can_move_to_a_cluster(project):
    subprocess.run([sys.executable, "-c", ABANDON], cwd=project.root, check=True)
    save_abandoned_work(project.paths)
    assert project.git("show", "work:unsaved") == "kept"


async def test_without_the_extra_a_cluster_names_it(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(GitteamError, match="`ray` extra"):
        await open_workspaces(project.paths, Config(cluster="auto"), Secrets())
