"""The gate merges with the user's merge drivers."""

import pytest

from gitteam.gate.base import Failed, Landed


def two_edits(rig, project, driver):
    project.git("branch", "elsewhere")
    files = {"d/.gitattributes": "list merge=m\n", "d/list": "m\n", "m.sh": 'sort -uo "$1" "$@"'}
    project.commit(files)
    submission = rig.work("a", {"d/list": "m\nz\n"})
    project.commit({"d/list": "m\na\n"})
    project.git("switch", "elsewhere")
    project.git("config", "merge.m.driver", driver)
    rig.restart()
    return submission


@pytest.mark.parametrize("driver", ["sort -uo %A %A %B", "sh m.sh %A %B"])
async def test_the_targets_attributes_choose_the_driver(rig, project, driver):
    assert isinstance(await rig.submit(two_edits(rig, project, driver)), Landed)
    assert project.git("show", "main:d/list") == "a\nm\nz"


async def test_a_driver_that_cannot_run_stops_the_change(rig, project):
    outcome = await rig.submit(two_edits(rig, project, "/no/such/program %A"))
    assert isinstance(outcome, Failed) and "merge driver `m`" in outcome.text
