"""What commands leave in a slot reaches only those who may be decided by it."""

import pytest

from gitteam.workspace.base import Grants, Lease
from tests.support.workspaces import ci, confined, sh, task, under

SETUP = "mkdir -p deps/.cache && echo ran >> ~/set-ups && touch deps/installed"
PLACES = ("~/.npmrc", "deps/.cache/left", "target/left", "src/.git")
PLANT = f"mkdir -p target && touch {' '.join(PLACES)}"
LOOK = f"ls {' '.join(PLACES)} 2>&- | wc -l"


@pytest.fixture
def sandbox():
    return "bubblewrap"


@pytest.fixture
def project(project):
    project.commit({".gitignore": "deps\ntarget\n", "Cargo.toml": "", "src/a": ""})
    return project


def candidate(project, name, parent="main"):
    return project.git("commit-tree", "-m", name, "-p", parent, "main^{tree}")


async def run(pool, lease, command):
    workspace = await pool.open(lease)
    assert (await workspace.prepare()).ok
    output = await sh(workspace, command)
    await workspace.close()
    return output


@confined
async def test_a_change_that_did_not_land_leaves_nothing_for_the_next(open_pool, project):
    pool = await open_pool(setup=SETUP)
    await run(pool, ci(project, candidate(project, "red")), PLANT)
    look = f"{LOOK}; ls deps; echo $GITTEAM_SLOT"
    assert await run(pool, ci(project, candidate(project, "next")), look) == "0\ninstalled\n1"


async def test_caches_stay_for_whatever_contains_the_code_that_ran(open_pool, project):
    pool = await open_pool(setup=SETUP)
    old, first = project.git("rev-parse", "main"), candidate(project, "first")
    second = candidate(project, "behind it in the train", first)
    await run(pool, ci(project), PLANT)
    for commit in (first, second, second):
        assert await run(pool, ci(project, commit), f"{LOOK}; cat ~/set-ups") == "4\nran"
    project.git("merge", "--ff-only", second)
    assert await run(pool, ci(project, old), LOOK) == "4"


async def test_a_later_run_drops_what_a_pruned_commit_left(open_pool, project):
    pool = await open_pool(setup=SETUP)
    await run(pool, ci(project, candidate(project, "red")), PLANT)
    await pool.close()
    project.git("gc", "--prune=now")
    assert await run(await open_pool(setup=SETUP), ci(project), LOOK) == "0"


async def test_a_hook_inherits_nothing_from_a_subagent(open_pool, project):
    pool, tip = await open_pool(setup=""), project.git("rev-parse", "main")
    await run(pool, Lease(purpose="scratch", commit=tip, branch="gitteam/sub"), "touch ~/.npmrc")
    assert await run(pool, Lease(purpose="scratch", commit=tip), LOOK) == "0"


@under("kernel")
async def test_a_home_passes_only_between_tasks_with_the_same_grants(open_pool, project, tmp_path):
    pool, more = await open_pool(setup=""), Grants(read=(tmp_path / "granted",))
    look = "echo $GITTEAM_SLOT; ls ~/left 2>&- | wc -l; touch ~/left"
    leases = (
        task(project),
        task(project, "b"),
        task(project, "c", grants=more),
        task(project, "d"),
    )
    seen = [(await run(pool, lease, look)).split() for lease in leases]
    assert seen == [["1", "0"], ["1", "1"], ["1", "0"], ["1", "0"]]
