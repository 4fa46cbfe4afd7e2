"""A `git merge` that meets a landing's lock fails, and leaves nothing to abort."""

import subprocess

import pytest

from gitteam.gate.base import Landed
from gitteam.gate.landers.checkout.swap import Swap
from gitteam.gate.landers.checkout.update import CheckoutUpdate
from gitteam.gate.landers.local import LocalLander
from tests.support.landings import landing_of


@pytest.fixture
def landing(rig, project):
    project.git("branch", "side", rig.commit({"side": "1\n"}, rig.tip))
    project.commit({"main": "1\n"})
    return landing_of(rig, {"landed": "1\n"})


def run_first(monkeypatch, owner, method, project, *command):
    original = getattr(owner, method)

    def step(*arguments):
        subprocess.run(command, cwd=project.root, capture_output=True)
        return original(*arguments)

    monkeypatch.setattr(owner, method, step)


@pytest.mark.parametrize("step", ["apply", "finish"])
async def test_the_merge_can_simply_be_run_again(project, landing, monkeypatch, step):
    run_first(monkeypatch, Swap, step, project, "git", "merge", "--no-edit", "side")

    assert await LocalLander(project.paths, "main").land(landing) == Landed(landing)

    assert not (project.root / ".git/MERGE_HEAD").exists()
    project.git("merge", "--no-edit", "side")
    assert {"landed", "main", "side"} <= set(project.git("ls-files").split())


async def test_a_merge_that_began_before_the_lock_is_kept(project, landing, monkeypatch):
    run_first(monkeypatch, CheckoutUpdate, "_lock", project, "git", "merge", "--no-commit", "side")

    held = await LocalLander(project.paths, "main").land(landing)

    assert "Finish or abort the merge" in held.text
    assert project.git("status", "--porcelain") == "A  side"
