"""The user's checkout is theirs."""

import os
import signal
import subprocess
import sys
import time

import pytest

from gitteam.board.task import Landing
from gitteam.gate.base import Held, Landed, TargetMoved
from gitteam.gate.landers import local
from tests.support.gate_rig import Rig
from tests.support.project import Project


def landing_of(rig, files):
    parent = rig.tip
    commit = rig.commit(files, parent)
    proof = dict.fromkeys(("tree", "submission", "ci_command", "ci_outcome", "verdict"), "")
    return Landing(commit=commit, parent=parent, target="main", **proof)


def state_of(project):
    paths = (p for p in project.root.rglob("*") if p.is_file() and ".git" not in p.parts)
    return {
        "files": {str(path.relative_to(project.root)): path.read_bytes() for path in paths},
        "status": project.git("status", "--porcelain", "--ignored"),
        "staged": project.git("diff", "--cached"),
        "stash": project.git("stash", "list"),
        "refs": project.git("for-each-ref"),
    }


def just_before_the_merge(monkeypatch, action):
    merge = local.merge_fast_forward

    def raced(*args):
        monkeypatch.setattr(local, "merge_fast_forward", merge)
        action()
        return merge(*args)

    monkeypatch.setattr(local, "merge_fast_forward", raced)


async def test_staged_unstaged_untracked_ignored_and_stashed_work_is_kept(rig, project):
    project.commit({"staged": "1\n", "edited": "1\n", "deleted": "1\n", ".gitignore": "*.env\n"})
    project.write({"edited": "stashed\n"})
    project.git("stash")
    project.write({"staged": "2\n"})
    project.git("add", "staged")
    project.write({"staged": "3\n", "edited": "2\n", "deleted": None, "new": "1\n", "a.env": "1\n"})
    before = state_of(project)

    assert isinstance(await rig.lander.land(landing_of(rig, {"a": "fine\n"})), Landed)

    after = state_of(project)
    assert after["files"].pop("a") == b"fine\n"
    assert {**after, "refs": ""} == {**before, "refs": ""}


@pytest.mark.parametrize(
    ("name", "content", "stage"),
    [
        ("README.md", "edited\n", False),
        ("README.md", "staged\n", True),
        ("README.md", None, False),
        ("untracked é", "mine\n", False),
        ("local.env", "ignored\n", False),
        ("folder.env/inside", "ignored\n", False),
    ],
)
async def test_a_change_waits_rather_than_overwrite_a_file(rig, project, name, content, stage):
    project.commit({".gitignore": "*.env\n"})
    project.git("config", "merge.autoStash", "true")
    project.write({name: content})
    if stage:
        project.git("add", name)
    before, top = state_of(project), name.split("/")[0]

    held = await rig.lander.land(landing_of(rig, {top: "landed\n", "other": "x\n"}))

    assert held.cause == "checkout" and top in held.text
    assert held.lasts() and state_of(project) == before


@pytest.mark.parametrize("way_out", [("stash", "--all"), ("switch", "-c", "feature")])
async def test_a_waiting_change_stays_out_of_the_train_until_the_way_is_clear(rig, way_out):
    rig.project.write({"a": "the user's\n"})
    submission = rig.work("a")
    held = await rig.submit(submission)
    await rig.submit(rig.work("b"))
    events = list(rig.events)

    assert await rig.submit(submission) == held
    assert rig.events == events
    rig.project.git(*way_out)
    assert isinstance(await rig.submit(submission), Landed)


@pytest.mark.parametrize(
    "setting",
    [
        ("branch.main.mergeOptions", "--squash"),
        ("branch.main.mergeOptions", "-s ours --quiet"),
        ("pull.twohead", "ours"),
        ("merge.ff", "false"),
        ("merge.verifySignatures", "true"),
        ("merge.verbosity", "0"),
    ],
)
async def test_the_users_merge_settings_do_not_change_what_lands(rig, project, setting):
    project.git("config", *setting)
    landing = landing_of(rig, {"a": "fine\n"})

    assert await rig.lander.land(landing) == Landed(landing)
    assert (rig.tip, project.git("status", "--porcelain")) == (landing.commit, "")


async def test_no_hook_filter_or_merge_driver_from_the_tree_runs(rig, project, tmp_path):
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    tools = dict.fromkeys((".husky/post-merge", ".husky/reference-transaction", "tool"), script)
    project.commit({**tools, ".gitattributes": "a filter=x merge=x\n", "a": "1\n2\n3\n4\n5\n"})
    submission = rig.work("a", {"a": "1\n2\n3\n4\nfive\n"})
    project.commit({"a": "one\n2\n3\n4\n5\n"})
    for name in tools:
        (project.root / name).chmod(0o755)
    project.git("config", "core.hooksPath", ".husky")
    for key in ("filter.x.smudge", "filter.x.clean", "merge.x.driver"):
        project.git("config", key, "./tool")
    rig.restart()

    assert isinstance(await rig.submit(submission), Landed)
    assert (project.root / "a").read_text() == "one\n2\n3\n4\nfive\n"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("switch", [("-c", "feature"), ("--detach",)])
async def test_a_checkout_of_something_else_is_not_touched(rig, project, switch):
    project.git("switch", *switch)
    start, landing = rig.tip, landing_of(rig, {"a": "fine\n"})

    await rig.lander.land(landing)

    assert (rig.tip, project.git("rev-parse", "HEAD")) == (landing.commit, start)
    assert not (project.root / "a").exists()


async def test_the_target_is_fast_forwarded_in_whichever_worktree_has_it(rig, project, tmp_path):
    project.git("switch", "-c", "feature")
    other = Project(tmp_path / "other wörktree")
    project.git("worktree", "add", str(other.root), "main")

    await rig.lander.land(landing_of(rig, {"a": "fine\n"}))

    assert (other.root / "a").exists() and not (project.root / "a").exists()
    assert other.git("status", "--porcelain") == ""


@pytest.mark.parametrize("checked_out", [True, False])
async def test_the_target_moves_only_from_the_expected_commit(rig, project, checked_out):
    project.commit({"dropped": "x\n"})
    landing = landing_of(rig, {"a": "fine\n"})
    project.git("reset", "--hard", "HEAD~")
    if not checked_out:
        project.git("switch", "--detach")
    before = state_of(project), project.git("reflog")

    assert await rig.lander.land(landing) == TargetMoved()
    assert (state_of(project), project.git("reflog")) == before


@pytest.mark.parametrize("race", [("reset", "--keep", "HEAD~"), ("switch", "-c", "feature")])
async def test_a_rewind_or_switch_after_the_check_is_respected(rig, project, monkeypatch, race):
    project.commit({"last": "x\n"})
    theirs = []

    def user_acts():
        project.git(*race)
        project.write({"staged": "x\n"})
        project.git("add", "staged")
        theirs.append(state_of(project))

    just_before_the_merge(monkeypatch, user_acts)

    assert await rig.lander.land(landing_of(rig, {"a": "fine\n"})) == TargetMoved()
    assert [state_of(project)] == theirs


async def test_a_commit_right_after_the_merge_is_not_mistaken_for_a_race(rig, project, monkeypatch):
    merge = local.merge_fast_forward

    def then_commit(*args):
        output = merge(*args)
        project.commit({"user": "x\n"})
        return output

    monkeypatch.setattr(local, "merge_fast_forward", then_commit)

    assert isinstance(await rig.lander.land(landing_of(rig, {"a": "fine\n"})), Landed)
    assert set(rig.files()) == {"README.md", "a", "user"}


@pytest.mark.parametrize("lock", ["refs/heads/main.lock", "HEAD.lock", "index.lock"])
async def test_a_stale_lock_is_named_and_no_file_changes(rig, project, lock):
    landing, before = landing_of(rig, {"a": "fine\n"}), state_of(project)
    (project.root / ".git" / lock).touch()

    held = await rig.lander.land(landing)

    assert isinstance(held, Held) and lock in held.text
    assert state_of(project) == before


async def test_files_are_put_back_if_the_ref_is_locked_after_the_check(rig, project, monkeypatch):
    landing, before = landing_of(rig, {"a": "fine\n"}), state_of(project)
    just_before_the_merge(monkeypatch, (project.root / ".git/refs/heads/main.lock").touch)

    assert await rig.lander.land(landing) == TargetMoved()
    assert state_of(project) == before


@pytest.mark.parametrize("linked", [True, False])
async def test_a_change_waits_while_the_target_is_rebased(rig, project, tmp_path, linked):
    project.commit({"second": "x\n"})
    place = Project(tmp_path / "other") if linked else project
    if linked:
        project.git("switch", "--detach")
        project.git("worktree", "add", str(place.root), "main")
    place.git("-c", "sequence.editor=echo break >>", "rebase", "-i", "HEAD~")
    landing = landing_of(rig, {"a": "fine\n"})

    assert "being rebased" in (await rig.lander.land(landing)).text
    place.git("rebase", "--continue")
    assert isinstance(await rig.lander.land(landing), Landed)


async def test_a_change_waits_while_the_user_is_in_the_middle_of_a_revert(rig, project):
    project.commit({"second": "x\n"})
    project.git("revert", "--no-commit", "HEAD")

    assert "the revert" in (await rig.lander.land(landing_of(rig, {"a": "fine\n"}))).text


@pytest.mark.parametrize("signal_sent", [signal.SIGINT, signal.SIGKILL])
async def test_a_landing_outlives_a_kill_and_recovery_waits_for_it(rig, tmp_path, signal_sent):
    # git stops between two files, in a filter that reads a pipe, until this test writes to it.
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    stall = tmp_path / "bin/git-crypt"
    stall.parent.mkdir()
    stall.write_text(f"#!/bin/sh\ncat {pipe}; echo going on >&2; cat\n")
    stall.chmod(0o755)
    rig.project.commit({".gitattributes": "b filter=stall\n"})
    rig.project.git("config", "filter.stall.smudge", str(stall))
    landing = landing_of(rig, dict.fromkeys("abc", "fine\n"))
    script = (
        "import asyncio; from gitteam.board.task import Landing\n"
        "from gitteam.git.repo import Repo\n"
        "from gitteam.gate.landers.local import LocalLander\n"
        "from gitteam.paths import TeamPaths\n"
        f"asyncio.run(LocalLander(TeamPaths(Repo.discover()), 'main').land({landing!r}))"
    )
    gitteam = subprocess.Popen(
        [sys.executable, "-c", script], cwd=rig.project.root, start_new_session=True
    )
    with pipe.open("w") as writer:
        os.killpg(gitteam.pid, signal_sent)
        time.sleep(0.1)
        assert (rig.project.root / "a").exists() and not (rig.project.root / "c").exists()
        stalling = subprocess.Popen(["sleep", "0.3"], stdout=writer)

    assert await rig.lander.contains(landing.commit)
    assert rig.project.git("status", "--porcelain") == ""
    assert (stalling.wait(), gitteam.wait()) == (0, -signal_sent)


@pytest.mark.parametrize(
    "options", [("--object-format=sha256",), ("--separate-git-dir", "../git folder")]
)
async def test_odd_repositories_merge_and_land(tmp_path, options):
    project = Project.create(tmp_path / "my prøject", init_options=options)
    project.git("update-index", "--index-version", "4")
    rig = Rig(project)
    submission = rig.work("a")
    project.commit({"user": "x\n"})

    assert isinstance(await rig.submit(submission), Landed)
    assert (project.root / "a").exists() and project.git("status", "--porcelain") == ""


async def test_a_target_that_was_deleted_fails_with_its_name(rig, project):
    submission = rig.work("a")
    project.git("branch", "-m", "trunk")

    assert "`main` does not exist" in (await rig.submit(submission)).text
