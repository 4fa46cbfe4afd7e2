"""The user's checkout is theirs."""

import re

import pytest

from gitteam.gate.base import Held, Landed, TargetMoved
from gitteam.gate.landers import local
from gitteam.gate.landers.checkout.update import CheckoutUpdate
from tests.support.gate_rig import Rig
from tests.support.landings import landing_of, state_of
from tests.support.project import Project


def just_before(monkeypatch, owner, name, action):
    step = getattr(owner, name)

    def raced(*args):
        monkeypatch.setattr(owner, name, step)
        action()
        return step(*args)

    monkeypatch.setattr(owner, name, raced)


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
    after["index"] = re.sub(r".*\ta\n", "", after["index"])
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


async def test_no_hook_from_the_tree_runs(rig, project, tmp_path):
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    tools = dict.fromkeys((".husky/post-merge", ".husky/reference-transaction"), script)
    project.commit({**tools, "a": "1\n2\n3\n4\n5\n"})
    submission = rig.work("a", {"a": "1\n2\n3\n4\nfive\n"})
    project.commit({"a": "one\n2\n3\n4\n5\n"})
    for name in tools:
        (project.root / name).chmod(0o755)
    project.git("config", "core.hooksPath", ".husky")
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

    just_before(monkeypatch, CheckoutUpdate, "swap_files", user_acts)

    assert await rig.lander.land(landing_of(rig, {"a": "fine\n"})) == TargetMoved()
    assert [state_of(project)] == theirs


async def test_a_new_branch_made_during_the_landing_keeps_its_files(rig, project, monkeypatch):
    landing = landing_of(rig, {"a": "fine\n"})

    def switch():
        project.git("switch", "-c", "feature")

    just_before(monkeypatch, local, "move_ref", switch)

    assert await rig.lander.land(landing) == Landed(landing)
    assert (rig.tip, project.git("rev-parse", "HEAD")) == (landing.commit, landing.parent)
    assert project.git("status", "--porcelain") == ""


async def test_a_switch_to_the_target_as_it_moves_gets_the_new_files(rig, project, monkeypatch):
    project.git("switch", "-c", "feature")
    landing = landing_of(rig, {"a": "fine\n"})
    just_before(monkeypatch, local, "move_ref", lambda: project.git("switch", "main"))

    assert await rig.lander.land(landing) == Landed(landing)
    assert (rig.tip, project.git("status", "--porcelain")) == (landing.commit, "")


@pytest.mark.parametrize("lock", ["refs/heads/main.lock", "HEAD.lock", "index.lock"])
async def test_a_stale_lock_is_named_and_no_file_changes(rig, project, lock, monkeypatch):
    monkeypatch.setattr(local.holds, "_LOCK_SECONDS", 0)
    landing, before = landing_of(rig, {"a": "fine\n"}), state_of(project)
    (project.root / ".git" / lock).touch()

    held = await rig.lander.land(landing)

    assert isinstance(held, Held) and lock in held.text
    assert state_of(project) == before


async def test_files_are_put_back_if_the_ref_is_locked_after_the_check(rig, project, monkeypatch):
    landing, before = landing_of(rig, {"a": "fine\n"}), state_of(project)
    just_before(monkeypatch, local, "move_ref", (project.root / ".git/refs/heads/main.lock").touch)

    assert "main.lock" in (await rig.lander.land(landing)).text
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
