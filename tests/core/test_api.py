"""What `Team` accepts, and the writes that the user interface makes through `Steering`."""

import git
import pytest

from gitteam.api import GitteamError, Role, Team
from tests.support.team import add_easy_task, make_team


def test_a_gitpython_repo_names_the_checkout(project):
    Team(git.Repo(project.root)).add_task("From GitPython", id="a")

    assert [task["id"] for task in project.json("task", "list")] == ["a"]


def test_a_bare_gitpython_repo_is_refused(tmp_path):
    with pytest.raises(GitteamError, match="as a checkout"):
        Team(git.Repo.init(tmp_path / "bare.git", bare=True))


def test_steering_adds_cancels_and_retries_a_task(project):
    steering = Team(project.root).steering
    task = steering.add_task("Add CSV export")

    assert steering.cancel(task.id).status == "cancelled"
    assert steering.retry(task.id).status == "pending"


async def test_a_role_without_a_description_does_not_stop_a_run(project, model):
    team = make_team(project)
    team.roles.add(Role(name="quiet", description="", prompt="Work."))
    add_easy_task(team, model, "a", role="quiet")

    assert (await team.run()).exit_code == 0
