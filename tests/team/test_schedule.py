import pytest

from gitteam.board.task import Task
from gitteam.demo.script import reviewer, ship
from gitteam.events import ChangeLanded, TaskChanged
from gitteam.team.lifecycle.schedule import ready_tasks, scopes_overlap
from tests.support.team import add_task, coder_of, make_team, submit, write


def test_the_longest_chain_starts_first():
    links = {"alone": (), "short": (), "s2": ("short",), "long": (), "l2": ("long",), "l3": ("l2",)}
    tasks = {name: Task(id=name, title=name, after=after) for name, after in links.items()}

    assert [task.id for task in ready_tasks(tasks)] == ["long", "short", "alone"]


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("src/a.py", "./src/a.py", True),
        ("src", "src/a.py", True),
        ("src/**/*.py", "src/api/a.py", True),
        ("src/a.py", "src/a.pyi", False),
        ("src/api", "src/api2/a.py", False),
        ("docs/*", "src/*", False),
    ],
)
def test_scopes_overlap_when_they_can_name_one_file(first, second, overlap):
    assert scopes_overlap([first], [second]) == scopes_overlap([second], [first]) == overlap


async def test_tasks_with_one_scope_take_turns_and_others_do_not_wait(project, model):
    team = make_team(project)
    for name, folder in (("a", "src"), ("b", "src"), ("c", "docs")):
        add_task(team, name, scope=[folder])
        model.on(coder_of(name), write(f"{folder}/{name}") + submit())
    model.on(reviewer(), ship(), repeat=True)

    story = [
        f"{'landed' if isinstance(event, ChangeLanded) else event.status} {event.task_id}"
        async for event in team.stream()
        if isinstance(event, ChangeLanded | TaskChanged)
    ]

    assert story.index("in_progress c") < story.index("landed a") < story.index("in_progress b")
