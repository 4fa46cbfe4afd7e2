"""A damaged board is never read as an empty or a smaller one, and `doctor --repair` restores it."""

import pytest

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.board.taskfile import path_of
from gitteam.errors import Damaged
from gitteam.team.user.damage.search import check_for_damage, repair_damage
from tests.support.damage import damage, every_way, object_file
from tests.support.team import add_easy_task, landed_files, make_team

BOARD = "gitteam/default/board"


@pytest.fixture
def board(project):
    board = Board(project.paths)
    board.add(Task(id="a", title="A"))
    board.add(Task(id="b", title="B"))
    board.apply("b", "edit", by="user", title="B, edited")
    return board


def titles(project):
    return [task.title for task in Board(project.paths).tasks().values()]


def repair(project):
    with pytest.raises(Damaged):
        check_for_damage(project.paths)
    repairs, _ = repair_damage(project.paths)
    assert all(each.ok for each in repairs), repairs
    check_for_damage(project.paths)
    assert Board(project.paths).problems == []
    return "\n".join(each.result for each in repairs)


@every_way
@pytest.mark.parametrize("part", ["ref", "commit"])
def test_the_last_commit_is_restored_whole(project, board, part, way):
    ref = project.root / ".git/refs/heads" / BOARD
    damage(ref if part == "ref" else object_file(project, BOARD), way)

    with pytest.raises(Damaged, match="doctor --repair"):
        titles(project)
    with pytest.raises(Damaged):
        Board(project.paths).add(Task(id="c", title="C"))

    repair(project)
    assert titles(project) == ["A", "B, edited"]
    project.git("gc", "-q")
    project.git("fsck", "--no-dangling")


@pytest.mark.parametrize("way", ["deleted", "cut short"])
def test_a_lost_top_folder_goes_back_to_its_last_version(project, board, way):
    damage(object_file(project, f"{BOARD}:"), way)

    with pytest.raises(Damaged):
        titles(project)

    assert "Later changes to it are lost" in repair(project)
    assert titles(project) == ["A", "B"]


@pytest.mark.parametrize("way", ["deleted", "cut short"])
def test_a_lost_folder_is_named_and_the_other_tasks_go_on(project, board, way):
    folder = path_of("b").rpartition("/")[0]
    damage(object_file(project, f"{BOARD}:{folder}"), way)
    board = Board(project.paths)

    assert list(board.tasks()) == ["a"]
    assert folder in board.problems[0] and "doctor --repair" in board.problems[0]
    with pytest.raises(Damaged):
        board.add(Task(id="b", title="Another"))
    Board(project.paths).apply("a", "edit", by="user", title="A, edited")
    assert board.tasks()["a"].title == "A, edited" and board.problems

    assert "Later changes to it are lost" in repair(project)
    assert titles(project) == ["A, edited", "B"]
    assert (list(board.tasks()), board.problems) == (["a", "b"], [])


@every_way
def test_a_lost_task_file_is_named_and_the_others_go_on(project, board, way):
    damage(object_file(project, f"{BOARD}:{path_of('b')}"), way)
    board = Board(project.paths)

    assert list(board.tasks()) == ["a"]
    assert path_of("b") in board.problems[0] and "doctor --repair" in board.problems[0]
    with pytest.raises(Damaged):
        board.add(Task(id="b", title="Another"))
    board.apply("a", "edit", by="user", title="A, edited")

    assert path_of("b") in repair(project)
    assert titles(project) == ["A, edited", "B"]
    assert list(board.tasks()) == ["a", "b"]
    project.git("gc", "-q")


def test_a_task_with_no_earlier_version_is_reported_as_lost(project, board):
    damage(object_file(project, f"{BOARD}:{path_of('a')}"), "deleted")

    assert "Task a is lost" in repair(project)
    assert titles(project) == ["B, edited"]


def test_a_lost_ref_does_not_fall_back_on_an_older_packed_one(project, board):
    project.git("pack-refs", "--all")
    board.add(Task(id="c", title="C"))
    damage(project.root / ".git/refs/heads" / BOARD, "deleted")

    with pytest.raises(Damaged, match="lost its last commits"):
        titles(project)
    repair(project)
    assert titles(project) == ["A", "B, edited", "C"]


def test_the_board_may_be_rewound_or_started_again_on_purpose(project, board):
    project.git("branch", "-f", BOARD, f"{BOARD}~2")
    assert titles(project) == ["A"]

    project.git("branch", "-D", BOARD)
    with pytest.raises(Damaged, match=r"delete .*board\.tip"):
        board.add(Task(id="c", title="C"))
    assert "was deleted" in board.problems[0]
    (project.paths.state / "board.tip").unlink()
    board.add(Task(id="c", title="C"))
    assert titles(project) == ["C"]


def test_the_board_has_a_reflog_even_if_the_user_keeps_none(project):
    project.git("config", "core.logAllRefUpdates", "false")
    Board(project.paths).add(Task(id="a", title="A"))

    assert project.git("reflog", BOARD)


@every_way
def test_claims_and_approvals_survive_damage_to_the_key(project, board, way):
    board.apply("a", "claim", by="coder-1", owner="coder-1", claimed_by="run")
    damage(project.paths.shared / "clone.key", way)

    if way == "deleted":
        assert "clone.key was deleted" in Board(project.paths).problems[0]
        repair(project)

    board = Board(project.paths)
    assert [task.approved for task in board.tasks().values()] == [True, True]
    assert board.get("a").clone == board.clone_id


def test_a_stale_lock_and_a_broken_spare_ref_are_set_aside(project, board):
    project.write({f".git/refs/heads/{BOARD}.lock": "", ".git/refs/gitteam/default/offers/a": ""})

    repairs, backup = repair_damage(project.paths)

    assert len(repairs) == 2 and (backup.folder / f"refs/heads/{BOARD}.lock").exists()
    board.add(Task(id="c", title="C"))
    project.git("fsck", "--no-dangling")


async def test_doctor_blames_only_the_state_for_a_damaged_board(project, board):
    damage(object_file(project, BOARD), "deleted")

    checks = await make_team(project, sandbox="none").diagnose(run_ci=False)

    assert [check.name for check in checks if "damaged" in check.text] == ["state"]


@pytest.mark.slow
def test_through_the_command_line(project, model, board):
    project.configure(ci="true")
    board.apply("a", "cancel", by="user")
    add_easy_task(make_team(project), model, "c")
    damage(object_file(project, f"{BOARD}:{path_of('b')}"), "emptied")

    assert path_of("b") in project.gitteam("task", "list").stderr
    assert path_of("b") in project.gitteam("run", "--yes", expect=1).stdout
    assert landed_files(project) == {"c.txt"}

    project.write({".gitteam/config.toml": "not even TOML"})
    said = project.gitteam("doctor", "--repair", env={"ANTHROPIC_API_KEY": ""}).stdout
    assert path_of("b") in said and str(project.paths.state / "replaced") in said
    assert project.json("doctor", "--repair") == []
