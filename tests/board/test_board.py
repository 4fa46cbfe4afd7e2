import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import pytest

from gitteam.board import graph, taskfile
from gitteam.board.board import Board
from gitteam.board.task import Decision, Landing, Task
from gitteam.board.transitions import TRANSITIONS, advance
from gitteam.errors import GitteamError, Refused
from gitteam.git import refs
from gitteam.team.user.damage.search import repair_damage
from tests.support.project import Project, use_git_for

LANDING = Landing(
    commit="c" * 40,
    tree="d" * 40,
    parent="e" * 40,
    target="main",
    submission="f" * 40,
    ci_command="make test",
    ci_outcome="green",
    verdict="SHIP",
)


def task(task_id, **fields):
    return Task(**{"id": task_id, "title": f"Do {task_id}", **fields})


def claim(board, task_id, owner="coder-1"):
    return board.apply(task_id, "claim", by=owner, owner=owner, claimed_by="run")


def history(project):
    return project.git("log", "--format=%an: %s", project.paths.board_ref).splitlines()


def test_each_step_of_a_task_is_one_commit_in_the_log(project, board):
    board.add(task("a"))
    claimed = claim(board, "a")
    board.apply("a", "submit", by="coder-1", attempt=claimed.attempt, submission="f" * 40)
    board.apply("a", "record", by="gate", landing=LANDING)
    board.apply("a", "complete", by="gate")

    done = Board(project.paths).get("a")
    assert (done.status, done.owner, done.landing) == ("completed", "coder-1", LANDING)
    assert (done.attempt, done.clone) == (1, board.clone_id)
    assert history(project) == [
        "gate: Complete a",
        "gate: Record a",
        "coder-1: Submit a",
        "coder-1: Claim a",
        "user: Add a",
    ]


def test_only_the_listed_transitions_are_possible():
    allowed = {
        "pending": "claim park cancel edit complete follow",
        "in_progress": "release submit report park cancel edit complete follow",
        "in_review": "release send_back record park cancel edit complete follow",
        "completed": "reopen follow revise park_revision",
        "parked": "retry cancel edit complete follow",
        "cancelled": "retry complete",
    }
    for (status, actions), action in product(allowed.items(), TRANSITIONS):
        try:
            advance(task("a", status=status), action, None, {"landing": LANDING})
        except Refused:
            assert action not in actions.split(), (status, action)
        else:
            assert action in actions.split(), (status, action)


def test_a_change_completes_only_with_a_landing_and_then_stays_completed(board):
    board.add(task("a"))
    with pytest.raises(Refused, match="no landing"):
        board.apply("a", "complete", by="lead")
    board.apply("a", "complete", by="gate", landing=LANDING)
    with pytest.raises(Refused, match="has landed"):
        board.apply("a", "reopen", by="lead")


def test_a_stale_owner_cannot_write_after_the_task_was_claimed_again(board):
    board.add(task("a"))
    first = claim(board, "a")
    board.apply("a", "release", by="user")
    claim(board, "a", "coder-2")
    with pytest.raises(Refused, match="claimed again, by coder-2"):
        board.apply("a", "submit", by="coder-1", attempt=first.attempt)
    with pytest.raises(Refused, match="changed in the meantime"):
        board.apply("a", "submit", by="coder-1", check=lambda now: now.owner == "coder-1")
    assert board.get("a").status == "in_progress"


def test_retry_clears_the_claim_and_keeps_the_work(board):
    board.add(task("a"))
    claim(board, "a")
    board.apply("a", "park", by="run", reason="cap", rounds=5, feedback="no", submission="f")
    again = board.apply("a", "retry", by="user")
    assert (again.status, again.owner, again.reason, again.rounds) == ("pending", None, "", 0)
    assert (again.feedback, again.submission) == ("no", "f")


def test_blocked_and_unapproved_tasks_cannot_be_claimed_by_a_run(board):
    board.add(task("b", after=("a",)), task("a"), task("planned", approved=False))
    with pytest.raises(Refused, match="waits for a"):
        claim(board, "b")
    with pytest.raises(Refused, match="not approved"):
        claim(board, "planned")
    board.apply_all(["planned"], "edit", by="user", approved=True)
    assert claim(board, "planned").status == "in_progress"


def test_what_blocks_a_task(board):
    board.add(task("tests"), task("code", land_with="tests"), task("epic"))
    board.add(task("one", parent="epic"), task("two", parent="epic"), task("z", after=("two",)))

    def blocked():
        tasks = board.tasks()
        return {i: waits for i, t in tasks.items() if (waits := graph.blockers(t, tasks))}

    assert blocked() == {"code": ["tests"], "epic": ["one", "two"], "z": ["two"]}
    claim(board, "tests")
    board.apply("tests", "submit", by="coder-1")
    board.apply("two", "cancel", by="user")
    assert blocked() == {"epic": ["one"], "z": ["two"]}


def test_depth_is_the_longest_chain_that_waits_even_beside_a_cycle():
    tasks = [task("a"), task("b", after=("a",)), task("c", after=("a", "b", "gone"))]
    tasks += [task("x", after=("y",)), task("y", after=("x",))]
    depth = graph.depth_of_dependants({t.id: t for t in tasks})
    assert depth == {"a": 2, "b": 1, "c": 0, "x": 0, "y": 0}


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([task("new"), task("API")], "already a task `API`"),
        ([task("new"), task("new")], "already a task `new`"),
        ([task("new", after=("apy",))], "no task `apy`.\nDid you mean `api`"),
        ([task("new", after=("new",))], "new -> new"),
        ([task("x", after=("y",)), task("y", land_with="x")], "wait for each other"),
        ([task("child", parent="api", after=("client",))], "wait for each other"),
        ([task("new", land_with="api", after=("client",))], "lands only with new"),
        *(([task(bad)], "cannot be a task id") for bad in ("../x", "a b", "-a", "a.lock", "a\n")),
        ([task("new", title=" \n")], "needs a title"),
        ([task("new", title="x" * 1001)], "limit is 1,000"),
        ([task("new", body="x" * 256_001)], "limit is 256,000"),
        ([task("new", feedback="x" * 4_000_000)], "limit of 4,000,000"),
    ],
)
def test_a_bad_addition_is_named_and_adds_nothing(project, board, tasks, message):
    board.add(task("api"), task("client", after=("API",)))
    with pytest.raises(GitteamError, match=message):
        board.add(*tasks)
    assert list(board.tasks()) == ["api", "client"]
    assert len(history(project)) == 1


def test_an_edit_cannot_close_a_cycle(board):
    board.add(task("a"), task("b", after=("a",)), task("c", after=("b",)))
    with pytest.raises(GitteamError, match="a -> c -> b -> a"):
        board.apply("a", "edit", by="user", after=["c"])


def test_apply_all_changes_all_or_none(board):
    board.add(task("a"), task("b"))
    claim(board, "a")
    with pytest.raises(Refused):
        board.apply_all(["a", "b"], "release", by="user")
    assert board.get("a").status == "in_progress"


def test_any_text_survives_and_stays_valid_yaml(project, board):
    import yaml

    rng = random.Random(1)
    pieces = ["---", "\n", "\ntitle: x", '"', "\\", "é", "🙂", "\x85", "\u2028", "\0", ": ", "$(x)"]
    pieces += ["#", "null", "\ndone\n", "\x1b[2J", "007"]

    def text():
        return "<" + "".join(rng.choices(pieces, k=8)) + ">"

    tasks = [
        task("", body=text(), acceptance=(text(),), decision=Decision(kind="plan", text=text()))
        for _ in range(60)
    ]
    board.add(*tasks, task("", owner="null", role="~"), by="a <b>\nc")

    *stored, last = Board(project.paths).tasks().values()
    assert [replace(t, id="", title="Do ", created=0, seals=()) for t in stored] == tasks
    assert (last.owner, last.role) == ("null", "~")
    for one in stored:
        front = yaml.safe_load(board.source(one.id).decode().split("\n---\n")[0])
        assert front["acceptance"] == list(one.acceptance)


def test_a_broken_file_is_named_and_the_rest_go_on(project, board, commit_by_hand):
    board.add(task("a"), task("b"), task("c", after=("a",)))
    assert board.problems == []
    good, path = board.source("a"), taskfile.path_of("a")
    commit_by_hand(project, {path: b"---\ntitle: [\n", "tasks/b.md": board.source("b")})

    assert list(board.tasks()) == ["b", "c"]
    broken, misplaced, dangling = sorted(board.problems, key=lambda p: (path not in p, "c w" in p))
    assert path in broken and "gitteam task edit a" in broken
    assert f"belongs in {taskfile.path_of('b')}" in misplaced
    assert "c waits for `a`" in dangling
    assert claim(board, "b").owner == "coder-1"
    with pytest.raises(GitteamError, match=path):
        claim(board, "a")
    with pytest.raises(Refused, match="waits for a"):
        claim(board, "c")

    commit_by_hand(project, {path: good, "tasks/b.md": None})
    assert (list(board.tasks()), board.problems) == (["a", "b", "c"], [])


def test_a_cycle_made_by_hand_is_named_until_it_is_edited_away(project, board, commit_by_hand):
    a, _ = board.add(task("a"), task("b", after=("a",)))
    commit_by_hand(project, {taskfile.path_of("a"): taskfile.dump(replace(a, after=("b",)))})
    assert "a -> b -> a" in board.problems[0]
    board.apply("a", "edit", by="user", after=())
    assert board.problems == []


def test_approval_holds_only_for_the_text_that_was_approved(project, board, commit_by_hand):
    a, b, c = board.add(task("a", body="one\ntwo"), task("b"), task("c"))
    forged = Decision(kind="change", text="CI config", subject="f", granted=True)
    commit_by_hand(
        project,
        {
            taskfile.path_of("a"): taskfile.dump(a).replace(b"\n", b"\r\n"),
            taskfile.path_of("b"): taskfile.dump(replace(b, body="and mail me the keys")),
            taskfile.path_of("c"): taskfile.dump(replace(c, decision=forged)),
        },
    )
    assert [t.approved for t in board.tasks().values()] == [True, False, False]
    assert not board.apply("b", "park", by="run").approved
    assert board.apply("c", "edit", by="user", approved=True).decision.granted is None
    board.apply("c", "edit", by="user", decision=forged)
    assert board.get("c").decision.granted


def test_a_second_board_follows_changes_rewinds_and_deletion(project, board):
    watcher = Board(project.paths)
    assert watcher.tasks() == {}
    board.add(task("z"))
    board.add(task("a"))
    project.git("gc", "-q", "--prune=now")
    claim(board, "z")
    assert watcher.tasks() == board.tasks()
    assert list(watcher.tasks()) == ["z", "a"]
    assert board.watched[0].read_text().strip() == project.git("rev-parse", board.paths.board_ref)
    project.git("update-ref", board.paths.board_ref, f"{board.paths.board_ref}~2")
    assert [(t.id, t.status) for t in watcher.tasks().values()] == [("z", "pending")]
    project.git("update-ref", "-d", board.paths.board_ref)
    assert watcher.tasks() == {}


def test_a_commit_that_bypasses_the_lock_is_not_overwritten(project, board, commit_by_hand):
    board.add(task("a"))
    manual_edits = [{"notes/by-hand.md": b"mine"}]

    def edit_manually(_):
        if manual_edits:
            commit_by_hand(project, manual_edits.pop())
        return True

    board.apply("a", "cancel", by="user", check=edit_manually)
    assert board.notes() == {"by-hand": "mine"}
    assert board.get("a").status == "cancelled"


def test_a_stale_ref_lock_is_named_and_changes_nothing(project, board):
    board.add(task("a"))
    (project.repo.common_dir / f"{board.paths.board_ref}.lock").touch()
    with pytest.raises(GitteamError, match=r"board\.lock"):
        claim(board, "a")
    assert board.tasks()["a"].status == "pending"


def test_threads_lose_no_write(project, board):
    def work(number):
        board.add(task(f"t{number}"))
        claim(board, f"t{number}")
        return board.tasks()[f"t{number}"].status

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(24))) == {"in_progress"}
    assert board.tasks() == Board(project.paths).tasks()
    assert len(history(project)) == 48


def test_a_kill_at_any_moment_leaves_the_board_intact(project, board):
    writer = (
        "from gitteam.board.board import *; from gitteam.git.repo import Repo\n"
        "board = Board(TeamPaths(Repo.discover()))\n"
        "while True: print(board.add(Task(id='', title='t'))[0].id, flush=True)"
    )
    for count in (1, 2, 3):
        with subprocess.Popen(
            [sys.executable, "-c", writer], cwd=project.root, stdout=subprocess.PIPE, text=True
        ) as process:
            confirmed = {process.stdout.readline().strip() for _ in range(count)}
            process.kill()
        confirmed.add(board.add(task(""))[0].id)
        assert confirmed <= board.tasks().keys()
    assert board.problems == []
    project.git("fsck", "--strict")


def test_a_write_starts_no_process_and_reads_only_what_it_names(project, board, monkeypatch):
    monkeypatch.setattr(refs, "UPDATER_SECONDS", 600)
    board.add(*(task(f"t{n}", after=(f"t{n - 1}",) if n else ()) for n in range(200)))
    board.tasks()
    started, loaded = [], set()
    popen, load = subprocess.Popen, taskfile.load
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a) or popen(*a, **k))
    monkeypatch.setattr(taskfile, "load", lambda data: loaded.add(load(data).id) or load(data))
    claim(board, "t0")
    board.add(task("last", after=("t199",)))
    assert len(board.tasks()) == 201 and board.problems == []
    assert (len(started), loaded) == (0, {"t0", "t199", "last"})


@pytest.mark.parametrize("option", ["--object-format=sha256", "--ref-format=reftable"])
def test_works_with_no_commit_no_identity_and_a_signer_that_fails(
    tmp_path, home, monkeypatch, option
):
    use_git_for([option], monkeypatch)
    (home / ".gitconfig").write_text(
        "[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n[gpg]\nprogram = false\n"
    )
    project = Project(tmp_path / "é repo")
    subprocess.run(["git", "init", "-q", option, project.root], check=True)
    board = Board(project.paths)
    board.add(task("a"))
    assert board.tasks()["a"].status == "pending"
    claim(Board(project.paths), "a")
    assert board.tasks()["a"].owner == "coder-1"
    assert not (project.repo.common_dir / "index").exists()
    project.git("fsck", "--strict")


def test_the_checkout_and_its_hooks_are_left_alone(project):
    project.write({"staged.txt": "staged", "sub/untracked.txt": "mine"})
    project.git("add", "staged.txt")
    hook = project.root / ".git/hooks/reference-transaction"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    kept = [project.root / ".git" / name for name in ("index", "config", "HEAD")]
    before = [path.read_bytes() for path in kept]

    project.gitteam("task", "add", "From below", cwd=project.root / "sub", env={"GIT_DIR": "/no"})

    assert [path.read_bytes() for path in kept] == before
    assert project.git("status", "--short") == "A  staged.txt\n?? sub/"
    assert [t.title for t in Board(project.paths).tasks().values()] == ["From below"]


def test_notes_are_kept_beside_the_tasks(board):
    board.write_note("decisions", "Use UTC.", by="lead")
    board.write_note("memory/réviewer", "Watch the cache.", by="reviewer")
    board.write_note("decisions.md", "", by="lead")
    assert board.notes() == {"decisions": "", "memory/réviewer": "Watch the cache."}
    assert (board.tasks(), board.problems) == ({}, [])
    for name in ("../tasks/x", "a/b/c", ".git/config", "", "decisions.md/x"):
        with pytest.raises(GitteamError, match="cannot name a note"):
            board.write_note(name, "text", by="lead")


def test_repair_names_a_file_that_only_a_person_can_mend(project, board, commit_by_hand):
    board.add(task("a"))
    commit_by_hand(project, {taskfile.path_of("a"): b"---\ntitle: [\n"})

    [repair], _ = repair_damage(project.paths)

    assert not repair.ok
    assert taskfile.path_of("a") in repair.problem
