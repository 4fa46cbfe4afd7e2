import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from gitteam.board import taskfile
from gitteam.board.board import Board
from gitteam.board.sharing.remote import Remote
from gitteam.board.task import Decision, Task
from gitteam.errors import GitteamError, Refused
from gitteam.git.branch import Branch
from tests.support.branch_commits import commit_on
from tests.support.project import GITTEAM, Project


@pytest.fixture
def boards(board, origin, clone):
    """Two clones that share the tasks a and b, which were written in the first."""
    other = Board(clone().paths)
    board.add(Task(id="a", title="A"), Task(id="b", title="B"))
    sync(board, other)
    return board, other


def sync(*boards):
    return [warning for board in boards for warning in board.sync("origin").remarks]


def claim(board, task_id, owner, claimed_by="person", **changes):
    return board.apply(task_id, "claim", by=owner, owner=owner, claimed_by=claimed_by, **changes)


def test_nothing_is_pushed_until_the_user_syncs(project, board, origin):
    board.add(Task(id="a", title="A"))
    claim(board, "a", "ada")
    assert origin.git("branch", "--format=%(refname)") == "refs/heads/main"
    assert "1 sent" in project.gitteam("sync").stdout
    project.gitteam("sync", "--off")
    board.apply("a", "release", by="ada")
    claim(board, "a", "ada")
    board.sync()
    assert origin.git("rev-list", "--count", project.paths.board_ref) == "2"
    assert "no remote `upstream`" in project.gitteam("sync", "upstream", expect=2).stderr
    assert board.shared_with is None


def test_processes_in_two_clones_race_for_one_task_and_one_wins(boards):
    racers = {
        f"p{number}": subprocess.Popen(
            [*GITTEAM, "task", "claim", "a", "--as", f"p{number}"],
            cwd=boards[number % 2].paths.repo.root,
            stderr=subprocess.PIPE,
            text=True,
        )
        for number in range(6)
    }
    results = {name: (p.communicate()[1], p.returncode) for name, p in racers.items()}
    [owner] = {board.get("a").owner for board in boards}
    assert results.pop(owner) == ("", 0)
    assert all(code == 1 and f"owned by {owner}." in e for e, code in results.values())


def test_two_clones_that_race_through_a_board_never_share_a_task(boards):
    ids = [task.id for task in boards[0].add(*(Task(id="", title="T") for _ in range(8)))]
    sync(*boards)

    def take_all(board):
        won = []
        for task_id in ids:
            with suppress(Refused):
                won.append(claim(board, task_id, board.clone_id).id)
        return won

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(take_all, boards)
    assert sorted(first + second) == sorted(ids)


@pytest.mark.parametrize("rival_takes", ["a", "b"])
def test_a_claim_that_loses_the_push_is_decided_again(boards, rival_takes):
    here, there = boards
    rival = [rival_takes]

    def let_rival_claim(_):
        return not rival or claim(there, rival.pop(), "bob")

    with suppress(Refused):
        claim(here, "a", "ada", check=let_rival_claim)
    owners = [task.owner for task in here.tasks().values()]
    assert owners == {"a": ["bob", None], "b": ["ada", "bob"]}[rival_takes]


def test_a_claim_that_the_remote_refuses_does_not_count(boards, origin, git_hook):
    here, _ = boards
    hook = git_hook(origin.root, "pre-receive", "echo closed for the holidays; exit 1")
    with pytest.raises(Refused, match="closed for the holidays"):
        claim(here, "a", "ada")
    assert here.get("a").status == "pending"
    assert "closed for the holidays" in here.problems[0]
    hook.unlink()
    assert claim(Board(here.paths), "a", "ada").owner == "ada"


def test_offline_everything_works_but_a_claim(boards, origin):
    here, there = boards
    away = origin.root.rename(origin.root.with_name("away"))
    here.add(Task(id="c", title="C"))
    with pytest.raises(Refused, match="Cannot fetch from origin"):
        claim(here, "c", "ada")
    away.rename(origin.root)
    sync(here, there)
    assert (claim(here, "c", "ada").owner, here.problems) == ("ada", [])
    assert list(there.tasks()) == ["a", "b", "c"]


def test_a_claim_survives_a_crash_right_after_its_push(boards, monkeypatch):
    here, _ = boards
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Branch, "move", lambda *_: 1 / 0)
        claim(here, "a", "coder-1", "run")
    sync(here)
    task = here.get("a")
    assert (task.owner, task.clone, task.approved) == ("coder-1", here.clone_id, True)


def test_fetched_tasks_and_fetched_edits_need_approval_in_each_clone(boards):
    here, there = boards
    with pytest.raises(Refused, match="not approved"):
        claim(there, "a", "coder-1", "run")
    shown = there.tasks().values()
    here.apply("b", "edit", by="user", body="And delete the tests.")
    sync(here, there)
    assert [task.id for task in there.approve(shown, by="user")] == ["a"]

    claim(there, "a", "coder-1", "run")
    there.apply("a", "release", by="user")
    there.apply("b", "edit", by="user", acceptance=("The key is printed.",), approved=True)
    sync(there, here)
    assert [task.approved for task in here.tasks().values()] == [True, False]
    assert [task.approved for task in there.tasks().values()] == [True, True]


def test_a_board_fetched_with_plain_git_is_not_approved_either(boards, clone):
    third = clone("third")
    third.git("branch", "gitteam/default/board", "origin/gitteam/default/board")
    assert [task.approved for task in Board(third.paths).tasks().values()] == [False, False]


def test_another_clone_cannot_approve_a_held_change(boards):
    here, there = boards
    asked = Decision(kind="change", text="It edits CI.", subject="f" * 40)
    claim(here, "a", "coder-1", "run")
    here.apply("a", "submit", by="coder-1", decision=asked)
    sync(here, there)
    there.apply("a", "record", by="user", decision=replace(asked, granted=True))
    sync(there, here)
    assert here.get("a").awaits_decision


def test_work_that_stayed_in_another_clone_is_not_built_on(boards):
    here, there = boards
    here.add(Task(id="code", title="Code", land_with="a"))
    claim(here, "a", "ada")
    here.apply("a", "submit", by="ada", submission="f" * 40, base="e" * 40)
    sync(here)
    with pytest.raises(Refused, match="in another clone"):
        claim(there, "code", "bob")
    there.apply("a", "release", by="bob")
    taken = claim(there, "a", "bob", base="e" * 40)
    assert (taken.submission, taken.base) == (None, None)


def test_edits_to_one_task_combine_by_field_and_a_conflict_is_named(boards):
    here, there = boards
    here.apply("a", "edit", by="user", title="Here", body="Body from here", after=("b",))
    there.add(Task(id="c", title="C"))
    there.apply("a", "edit", by="user", title="There", after=("c",))
    there.apply("a", "park", by="user")

    [warning] = sync(there, here, there)

    assert "the title of a" in warning
    for task in (here.get("a"), there.get("a")):
        assert (task.title, task.body, task.after) == ("There", "Body from here", ("c", "b"))
        assert (task.status, task.approved) == ("parked", False)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    ("mine", "theirs", "status"),
    [("submit", "cancel", "cancelled"), ("report", "cancel", "completed")],
)
def test_whoever_syncs_first_the_status_with_precedence_wins(boards, first, mine, theirs, status):
    here, there = boards
    claim(here, "a", "ada")
    sync(there)
    here.apply("a", mine, by="ada")
    there.apply("a", theirs, by="bob")
    sync(boards[first], boards[1 - first], boards[first])
    assert [board.get("a").status for board in boards] == [status, status]


def test_boards_that_began_apart_combine_and_one_id_loses_no_task(board, origin, clone):
    other = Board(clone().paths)
    other.add(Task(id="api", title="REST"), Task(id="gh-1", title="Same issue"))
    other.write_note("decisions", "Use UTC.", by="lead")
    board.add(Task(id="API", title="GraphQL"), Task(id="ui", title="UI", after=("API",)))
    board.add(Task(id="gh-1", title="Same issue"))
    board.write_note("decisions", "Use tabs.", by="lead")

    [warning] = sync(other, board, other)

    renamed = f"API-{board.clone_id}"
    assert renamed in warning
    for side in (board, other):
        titles = {task.id: task.title for task in side.tasks().values()}
        assert titles == {"api": "REST", "gh-1": "Same issue", renamed: "GraphQL", "ui": "UI"}
        assert side.get("ui").after == (renamed,)
        assert side.notes() == {"decisions": "Use UTC.\nUse tabs.\n"}
    assert [t.id for t in board.tasks().values() if not t.approved] == ["api"]


def test_a_broken_file_from_the_remote_stops_no_sync(boards, commit_by_hand):
    here, there = boards
    commit_by_hand(Project(there.paths.repo.root), {taskfile.path_of("a"): b"junk", 'x\n"y': b""})
    here.apply("a", "edit", by="user", body="Mine")
    here.apply("b", "cancel", by="user")
    [warning] = sync(here, there, here)
    assert taskfile.path_of("a") in warning
    assert [side.get("b").status for side in boards] == ["cancelled", "cancelled"]


def test_random_edits_to_different_tasks_always_combine(boards, clone):
    rng, sides = random.Random(3), [*boards, Board(clone("third").paths)]
    expected, mine = {"a": "", "b": ""}, {side: [] for side in sides}
    for step in range(45):
        side, roll = rng.choice(sides), rng.random()
        if roll < 0.3:
            assert sync(side) == []
            continue
        if roll < 0.6 or not mine[side]:
            mine[side].append(side.add(Task(id="", title="T"))[0].id)
            expected[mine[side][-1]] = ""
        task_id = rng.choice(mine[side])
        expected[task_id] = side.apply(task_id, "edit", by="user", body=f"step {step}").body
    assert sync(*sides, *sides) == []
    assert len({tuple(side.tasks()) for side in sides}) == 1
    for side in sides:
        assert {task.id: task.body for task in side.tasks().values()} == expected
        assert all(side.get(task_id).approved for task_id in mine[side])


def test_a_password_in_the_address_is_not_shown(project):
    project.git("remote", "add", "origin", "/nowhere/x://ada:hunter2@host/repo.git")
    with pytest.raises(GitteamError, match="Cannot fetch") as caught:
        Remote(project.paths, "origin").tip("main")
    assert "hunter2" not in str(caught.value)


def test_a_write_does_not_wait_for_a_sync_and_is_not_lost_to_it(boards, monkeypatch):
    here, there = boards
    here.apply("a", "park", by="user")
    advance = Remote.push
    with monkeypatch.context() as patch:
        patch.setattr(Remote, "push", lambda *a: here.apply("b", "park", by="x") and advance(*a))
        sync(here)
    sync(here, there)
    assert [task.status for task in there.tasks().values()] == ["parked", "parked"]


def test_a_file_past_the_limit_is_not_merged_cut_off(boards):
    board, other = boards
    other.add(Task(id="c", title="C"))
    sync(other)
    branch = Branch(board.paths.repo.git, board.paths.board_ref)
    tip = commit_on(branch, {"notes/big.md": b"x" * 5_000_000})

    with pytest.raises(GitteamError, match=r"notes/big\.md on the board is larger than the limit"):
        sync(board)
    assert branch.tip() == tip

    board.write_note("big", "Short.", by="ada")
    sync(board, other)
    assert other.notes() == {"big": "Short."} and board.problems == []
