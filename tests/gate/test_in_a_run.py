"""What the user does to the target while a whole team runs."""

import asyncio

from gitteam.demo.script import reviewer, ship
from gitteam.events import ChangeHeld, read_events
from tests.support.team import add_task, coder_of, landed_files, make_team, submit, until, write


async def test_a_commit_that_the_user_drops_stays_out_through_a_red_round(project, model):
    project.commit({"dropped.txt": "a mistake\n"})
    team = make_team(project, ci="! grep -qs broken a.txt")
    add_task(team, "a")

    def rewind_then_break(request):
        project.git("reset", "--hard", "HEAD~")
        return write("a.txt", "broken\n") + submit()

    model.on(coder_of("a"), rewind_then_break, write("a.txt") + submit())
    model.on(reviewer(), ship(), repeat=True)

    assert (await team.run()).exit_code == 0
    assert landed_files(project) == {"a.txt"}
    assert project.git("log", "--format=%s") == "Do the task\nStart the project"


async def test_a_change_waits_for_the_users_file_and_lands_once_it_is_moved(project, model):
    project.write({"a.txt": "the user's\n"})
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("a.txt") + submit())
    model.on(reviewer(), ship())

    run = asyncio.create_task(team.run(attended=True))
    await until(lambda: any(isinstance(e, ChangeHeld) for e in read_events(team.paths.events)[0]))
    assert (project.root / "a.txt").read_text() == "the user's\n"
    (project.root / "a.txt").rename(project.root / "mine.txt")

    assert (await run).exit_code == 0
    assert landed_files(project) == {"a.txt"}
