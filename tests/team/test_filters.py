"""Whole runs in repositories that have filters."""

import pytest

from gitteam.git.command import DriverFailed
from tests.support.team import (
    add_easy_task,
    make_team,
)


def use_filter(project, command, files=()):
    project.commit({".gitattributes": "*.sec filter=x\n", **dict(files)})
    project.git("config", "filter.x.clean", command)
    project.git("config", "filter.x.smudge", command)


async def test_a_filter_that_fails_on_the_target_stops_the_run(project, model):
    use_filter(project, "false", {"a.sec": "text\n"})
    with pytest.raises(DriverFailed, match="filter `x` failed"):
        await make_team(project).run("a goal")
    assert model.requests == []


async def test_a_missing_filter_is_named_and_other_work_lands(project, model):
    use_filter(project, "/no/such/program")
    team = make_team(project)
    add_easy_task(team, model, "a")
    assert (await team.run()).exit_code == 0
    assert "`/no/such/program`, which is not installed" in team.paths.events.read_text()
