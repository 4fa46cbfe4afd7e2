from itertools import count

import pytest

from gitteam.errors import GitteamError
from gitteam.team.user.importing.files import read_tasks


def read(*texts, on_board=()):
    numbers = count()
    named = {f"{number}.md": text for number, text in enumerate(texts)}
    return read_tasks(named, lambda: f"id{next(numbers)}", on_board.__contains__)


def order(found):
    """Map the first word of each title to those of the tasks that it waits for."""
    names = {task.id: task.title.split()[0] for task in found.tasks}
    return {names[task.id]: {names[other] for other in task.after} for task in found.tasks}


def test_a_checklist_gives_its_open_items_with_their_indented_text():
    text = """\
# Plan
- [ ] First
  More about it.

  ```
  - [ ] an example
  ```
- [x] Done
  Not this.
\t* [ ]   Nested, still open  
- [X] Done too
1. [ ] --since is text
+ [] Tight
- [ ]
- [](link)
- plain bullet
  with a second line
<!--
- [ ] hidden
-->
> - [ ] Quoted
"""  # noqa: W291
    assert [(task.title, task.body) for task in read(text).tasks] == [
        ("First", "More about it.\n\n```\n- [ ] an example\n```"),
        ("Nested, still open", ""),
        ("--since is text", ""),
        ("Tight", ""),
        ("Quoted", ""),
    ]


def test_an_unusual_mark_in_a_plain_list_is_named_and_nothing_waits():
    found = read("- [ ] One\n- [-] Two\n- [ ] 3 blind mice\n- [1] A footnote\n- [ ]*Four* now\n")

    assert order(found) == {"One": set(), "3": set(), "*Four*": set()}
    assert len(found.notices) == 1 and "`Two`" in found.notices[0]


KIRO = """\
# Implementation Plan
- [x] 1. Start
- [ ] 2. Store mail
  - [x] 2.1 Table
  - [ ] 2.2 Queries
    - _Requirements: 1.1, 6_
  - [ ]\\* 2.3 Test queries
- [-] 5. Send mail
- [ ]* 6. Test mail
- [~] 7. Checkpoint
"""


def test_a_kiro_plan_keeps_its_state_and_order():
    found = read(KIRO)

    titles = [task.title for task in found.tasks]
    assert titles == [
        "2.2 Queries",
        "2.3 Test queries",
        "5. Send mail",
        "6. Test mail",
        "7. Checkpoint",
    ]
    assert order(found) == {"2.2": set(), "2.3": {"2.2"}, "5.": {"2.2"}, "6.": {"5."}, "7.": {"5."}}
    queries, _, send, test, _ = (task.body for task in found.tasks)
    assert queries == '- _Requirements: 1.1, 6_\n\nFrom the plan in 0.md, under "2. Store mail".'
    assert "started" in send and "optional" in test
    assert found.notices == ["Skipped `2. Store mail`: it only groups others."]


def test_kiros_waves_take_the_place_of_the_order_of_lines():
    waves = '{\n  "waves": [{"tasks": ["2.2", "5"]}, {"tasks": ["2.3", "6"]}]\n}'

    both = {"2.2", "5."}
    assert order(read(f"{KIRO}\n```json\n{waves}\n```\n")) == {
        "2.2": set(),
        "5.": set(),
        "2.3": both,
        "6.": both,
        "7.": both,
    }


def test_a_spec_kit_plan_runs_in_order_except_for_its_parallel_items():
    found = read(
        "---\ndescription: Tasks\n---\n## Phase 1\n"
        "- [X] T001 Start\n- [ ] T002 [P] Lint\n## Phase 2\n"
        "- [ ] T010 [P] [US1] User\n- [ ] T011 [P] [US1] Order\n"
        "- [ ] T012 [P] [US1] Cart (depends on T001, T010)\n"
        "- [ ] T013 [P] Bill\n  Depends on: T010-T012 and T099\n- [ ] T014 Serve (with a cache)\n"
    )

    assert order(found) == {
        "T002": set(),
        "T010": {"T002"},
        "T011": {"T002"},
        "T012": {"T002", "T010"},
        "T013": {"T002", "T010", "T011", "T012"},
        "T014": {"T010", "T011", "T012", "T013"},
    }
    assert [found.tasks[n].title for n in (3, 5)] == [
        "T012 [US1] Cart",
        "T014 Serve (with a cache)",
    ]
    assert len(found.notices) == 1 and "T013 depends on T099" in found.notices[0]


def test_a_dependency_on_a_later_item_wins_over_the_order_of_lines():
    found = read("- [ ] T001 A (depends on T002)\n- [ ] T002 B\n")

    assert order(found) == {"T001": {"T002"}, "T002": set()}
    assert "not its order" in found.notices[0]


def backlog_file(number, status="To Do", more=""):
    return (
        f"---\nid: task-{number}\ntitle: Step {number}: mail\nstatus: {status}\n{more}---\n\n"
        "## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\nSend it.\n"
        "<!-- SECTION:DESCRIPTION:END -->\n\n## Acceptance Criteria\n<!-- AC:BEGIN -->\n"
        "- [x] #1 It is sent\n- [ ] #2 It is logged\n<!-- AC:END -->\n\n## Notes\n- [ ] Ask"
    )


def test_a_folder_of_backlog_files_gives_one_task_each(project, board):
    files = {
        "1": backlog_file(1, "Done"),
        "10": backlog_file(10, more="dependencies:\n  - TASK-1\n  - task-2\n  - task-77\n"),
        "2": "\ufeff" + backlog_file(2, "In Progress").replace("\n", "\r\n"),
        "2.1": backlog_file("2.1", more="parent_task_id: task-2\ndependencies: []\n"),
        "readme": "These are our tasks.",
    }
    project.write({f"backlog/{name}.md": text for name, text in files.items()})

    said = project.gitteam("task", "import", "backlog").stderr

    after = [(task.id, task.after) for task in board.tasks().values()]
    assert after == [("task-2", ("task-2.1",)), ("task-2.1", ()), ("task-10", ("task-2",))]
    task = board.get("task-10")
    assert (task.title, task.body) == ("Step 10: mail", "Send it.\n\n## Notes\n- [ ] Ask")
    assert task.acceptance == ("It is sent", "It is logged")
    assert "started" in board.get("task-2").body
    assert "Skipped 1 finished task" in said and "depends on task-77" in said
    assert "Added 0 tasks" in project.gitteam("task", "import", "backlog").stderr


def test_a_backlog_file_may_wait_for_a_task_on_the_board():
    found = read(backlog_file(3, more="dependencies: [task-2]\n"), on_board=["task-2"])

    assert (found.tasks[0].after, found.notices) == (("task-2",), [])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("- [ ] a\n" * 50_001, "50,000 tasks"),
        ("\n" * 500_001, "500,000 lines"),
        ("".join(f"# {n // 500}\n- [ ] T{n} [P] a\n" for n in range(1000)), "200,000 dependencies"),
        (
            "".join(f"- [ ] T{n} a, depends on T0-T{n}\n" for n in range(999)),
            "200,000 dependencies",
        ),
    ],
    ids=["tasks", "lines", "implied", "stated"],
)
def test_an_import_past_a_limit_is_refused(text, limit):
    with pytest.raises(GitteamError, match=limit):
        read(text)
