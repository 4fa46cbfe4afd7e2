"""Short ways to script a team and to run it in this process."""

import asyncio
import time

from gitteam.api import Team
from gitteam.demo.script import call, reviewer, ship, teammate


def write(path, content="done\n"):
    return call("Write", file_path=path, content=content)


def submit(summary="Do the task"):
    return call("Submit", summary=summary)


def make_team(project, **settings):
    return Team(project.root, **{"ci": "test ! -e broken", "setup": "", **settings})


def add_task(team, task_id, **fields):
    return team.add_task(f"Task {task_id}", f"body-of-{task_id}.", id=task_id, **fields)


def coder_of(task_id):
    return teammate(f"body-of-{task_id}.")


def reviewer_of(task_id):
    return reviewer(f"body-of-{task_id}.")


def add_easy_task(team, model, task_id, **fields):
    """A task whose teammate writes one file and whose reviewer ships it."""
    add_task(team, task_id, **fields)
    model.on(coder_of(task_id), write(f"{task_id}.txt") + submit(f"Add {task_id}"))
    model.on(reviewer_of(task_id), ship())


def requests_of(model, who):
    return [request for request in model.requests if who(request)]


def landed_files(project, branch="main"):
    return set(project.git("ls-tree", "-r", "--name-only", branch).splitlines()) - {"README.md"}


async def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)
