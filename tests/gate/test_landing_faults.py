"""Whatever fails during a landing, the checkout ends as it was or as git's own merge leaves it."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import nullcontext
from functools import partial

import pytest

from gitteam.gate.base import Held, Landed
from gitteam.gate.landers import local
from gitteam.gate.landers.checkout.swap import Swap
from gitteam.gate.landers.local import LocalLander
from tests.support.gate_rig import until
from tests.support.landings import (
    files_of,
    land_command,
    landing_between,
    landing_of,
    mounted,
    state_of,
)
from tests.support.project import Project, use_git_for

OLD = ("edited", "gone/deep/x", "moved", "to-folder", "to-file/deep/x", "run", "to-link", "lib/y")
MINE = ("staged", "unstaged", "lib/unstaged")
STEPS = {"os.rename", "os.link", "os.mkdir", "os.remove", "os.rmdir", "subprocess.Popen"}
EVERY_STEP = pytest.param(1, marks=pytest.mark.slow)


def every_kind_of_change(project):
    """Return a landing that changes files in every way, beside edits of the user's."""
    root = project.root
    (root / "link").symlink_to("lib")
    project.git("add", "link")
    parent = project.commit({name: f"{name}\n" for name in (*OLD, *MINE)})
    project.git("rm", "-qr", "gone", "to-folder", "to-file", "to-link", "link")
    project.git("mv", "moved", "rénamed")
    names = ("edited", "to-folder/x", "to-file", "new/deep/x", "link/y", "lib/y", "lib/z")
    project.write(dict.fromkeys(names, "new\n"))
    (root / "run").chmod(0o755)
    (root / "to-link").symlink_to("nowhere")
    project.git("add", "-A")
    (root / "module").mkdir()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{parent},module")
    project.git("commit", "-m", "Change everything")
    commit = project.git("rev-parse", "HEAD")
    project.git("reset", "--hard", parent)
    project.write(dict.fromkeys((*MINE, "untracked"), "mine\n"))
    project.git("add", "staged")
    return landing_between(parent, commit)


def copy_of(project):
    root = project.root.with_name(f"copy-{os.urandom(4).hex()}")
    return Project(shutil.copytree(project.root, root, symlinks=True))


def merged_by_git(project, landing):
    copy = copy_of(project)
    copy.git("merge", "--ff-only", landing.commit)
    return state_of(copy)


def land(project, landing):
    return LocalLander(project.paths, "main")._land(landing)


def repair(project):
    LocalLander(project.paths, "main")._tip()


def in_child(action, fault, when):
    """Fork, and call `fault` at each step for which `when` holds. Return whether there was one."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, 1)
        return bool(code)
    numbers, faults = itertools.count(), []

    def hook(event, args):
        if event in STEPS and when(next(numbers), event, args):
            faults.append(event)
            fault()

    try:
        local.repair_if_killed = lambda repo: nullcontext()
        sys.addaudithook(hook)
        action()
        os._exit(len(faults))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(2)


def die():
    os._exit(1)


def at_step(wanted):
    return lambda number, event, args: number == wanted


def at_git(subcommand):
    return lambda number, event, args: event == "subprocess.Popen" and subcommand in args[1]


def at_new_index(number, event, args):
    """The branch has moved by then."""
    return event == "os.rename" and str(args[1]).endswith("/.git/index")


@pytest.mark.parametrize(
    "setup",
    [
        ("status",),
        ("sparse-checkout", "set", "lib", "new"),
        ("sparse-checkout", "set", "--sparse-index", "lib", "gone"),
        ("update-index", "--split-index"),
        ("config", "core.symlinks", "false"),
        ("rm", "-q", "moved"),
    ],
)
def test_the_checkout_ends_as_gits_own_merge_leaves_it(project, setup):
    landing = every_kind_of_change(project)
    project.git(*setup)
    project.write({"lib/.gitattributes": "z eol=crlf\n"})
    expected = merged_by_git(project, landing)

    assert land(project, landing) == Landed(landing)
    assert project.git("diff-files", "--name-only").split() == ["lib/unstaged", "unstaged"]
    assert state_of(project) == expected and expected["files"]["lib/z"] == b"new\r\n"


def test_a_repository_with_reftable_and_no_files_takes_a_landing(tmp_path, monkeypatch):
    use_git_for(["--ref-format=reftable"], monkeypatch)
    project = Project(tmp_path)
    project.git("init", "--ref-format=reftable")
    project.git("commit", "--allow-empty", "-m", "Start")
    landing = landing_between(project.git("rev-parse", "HEAD"), project.commit({"a": "1\n"}))
    project.git("reset", "--hard", landing.parent)

    assert land(project, landing) == Landed(landing)
    assert (files_of(tmp_path), project.git("status", "--porcelain")) == ({"a": b"1\n"}, "")


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_status_overlooks_is_kept(project, flag):
    landing = every_kind_of_change(project)
    project.git("update-index", flag, "edited")
    project.write({"edited": "mine\n"})
    before = state_of(project)

    assert "edited" in land(project, landing).text
    assert state_of(project) == before


def test_a_folder_of_the_users_in_place_of_a_deleted_file_is_kept(project):
    landing = every_kind_of_change(project)
    project.write({"moved": None, "moved/mine": "mine\n"})

    assert "moved" in land(project, landing).text
    assert (project.root / "moved/mine").exists()


def fail():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("stride", [13, EVERY_STEP])
@pytest.mark.parametrize("fault", [die, fail])
def test_a_kill_or_an_error_at_any_step_leaves_all_or_nothing(project, fault, stride):
    landing = every_kind_of_change(project)
    before, after = state_of(project), merged_by_git(project, landing)
    copy, ends = copy_of(project), []

    for step in itertools.count(0, stride):
        lander = LocalLander(copy.paths, "main")
        if not in_child(partial(lander._land, landing), fault, at_step(step)):
            break
        repair(copy)
        ends.append(state_of(copy))
        assert ends[-1] in (before, after), step
        assert not (copy.root / ".git/index.lock").exists()
        if ends[-1] == after:
            copy = copy_of(project)

    assert before in ends and after in ends


@pytest.mark.parametrize("stride", [11, EVERY_STEP])
def test_a_kill_at_any_step_of_the_repair_is_repaired(project, stride):
    landing = every_kind_of_change(project)
    before = state_of(project)

    for step in itertools.count(0, stride):
        assert in_child(lambda: land(project, landing), die, at_git("update-ref"))
        was_killed = in_child(lambda: repair(project), die, at_step(step))
        repair(project)
        assert state_of(project) == before, step
        if not was_killed:
            break


@pytest.mark.parametrize("killed_at", [at_git("update-ref"), at_new_index], ids=["before", "after"])
def test_what_the_user_did_after_a_crash_survives_the_repair(project, killed_at):
    landing = every_kind_of_change(project)
    in_child(lambda: land(project, landing), die, killed_at)
    (project.root / ".git/index.lock").unlink()
    project.write({"edited": "mine\n", "new/mine": "mine\n", "lib/y": "mine\n"})
    project.git("add", "untracked", "lib/y")

    repair(project)

    staged = project.git("diff", "--cached", "--name-only").split()
    assert staged == ["lib/y", "staged", "untracked"]
    assert project.git("diff", "--name-only").split() == ["edited", "lib/unstaged", "unstaged"]
    assert project.git("ls-files", "--others") == "new/mine"
    assert (project.root / "edited").read_text() == "mine\n"


def test_the_tip_is_read_without_waiting_for_our_own_landing(project, monkeypatch):
    landing, apply, tips = every_kind_of_change(project), Swap.apply, []
    lander = LocalLander(project.paths, "main")

    def read_tip_then_apply(swap):
        reader = threading.Thread(target=lambda: tips.append(lander._tip()))
        reader.start()
        reader.join(30)
        apply(swap)

    monkeypatch.setattr(Swap, "apply", read_tip_then_apply)

    assert lander._land(landing) == Landed(landing)
    assert tips == [landing.parent]


@pytest.mark.parametrize("name", ["edited", "lib/z", "to-file/deep/mine"])
def test_a_file_saved_just_before_the_exchange_is_kept(project, monkeypatch, name):
    landing, apply, before = every_kind_of_change(project), Swap.apply, []

    def save_then_apply(swap):
        project.write({name: "mine\n"})
        before.append(files_of(project.root))
        apply(swap)

    monkeypatch.setattr(Swap, "apply", save_then_apply)

    assert "overwrite your changes" in land(project, landing).text
    assert [files_of(project.root)] == before


def test_the_locks_of_a_git_killed_while_moving_the_branch_are_removed(project):
    landing = every_kind_of_change(project)
    in_child(lambda: land(project, landing), die, at_git("update-ref"))
    script = f"start\nupdate refs/heads/main {landing.commit}\nprepare\n"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["git", "update-ref", "--stdin"], cwd=project.root, **pipes) as git:
        print(script, end="", file=git.stdin, flush=True)
        assert git.stdout.readline() + git.stdout.readline() == "start: ok\nprepare: ok\n"
        git.kill()

    assert land(project, landing) == Landed(landing)


def use_smudge_filter(project, tmp_path, script):
    program = tmp_path / "git-crypt"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    project.git("config", "filter.odd.smudge", str(program))
    project.git("config", "filter.odd.clean", "cat")
    project.git("config", "filter.odd.required", "true")
    project.write({".git/info/attributes": "lib/y filter=odd\n"})


def test_a_filter_that_fails_changes_nothing(project, tmp_path):
    landing = every_kind_of_change(project)
    use_smudge_filter(project, tmp_path, f"test -e {tmp_path}/key && cat")
    before = state_of(project)

    assert "odd" in land(project, landing).text
    assert state_of(project) == before
    (tmp_path / "key").touch()
    assert land(project, landing) == Landed(landing)


async def test_when_only_gitteam_is_killed_the_checkout_is_repaired_at_once(project, tmp_path):
    landing = every_kind_of_change(project)
    before = state_of(project)
    os.mkfifo(tmp_path / "pipe")
    use_smudge_filter(project, tmp_path, f"cat {tmp_path}/pipe; cat")

    command = land_command(landing)
    with (
        subprocess.Popen(command, cwd=project.root, start_new_session=True) as gitteam,
        (tmp_path / "pipe").open("w"),
    ):
        os.killpg(gitteam.pid, signal.SIGKILL)
        await until(lambda: not list(project.root.glob(".git/gitteam-landing*")))

    assert state_of(project) == before and not (project.root / ".git/index.lock").exists()


def test_a_read_only_folder_is_named_and_nothing_changes(project):
    landing = every_kind_of_change(project)
    (project.root / "lib").chmod(0o555)
    before = state_of(project)
    unprivileged = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []

    said = subprocess.check_output([*unprivileged, *land_command(landing)], cwd=project.root)

    assert f"{project.root}/lib, which is read-only" in said.decode()
    assert state_of(project) == before
    (project.root / "lib").chmod(0o755)
    assert land(project, landing) == Landed(landing)


def fill(folder):
    with pytest.raises(OSError, match="No space"), (folder / "filler").open("wb", 0) as filler:
        while True:
            filler.write(bytes(4096))


def test_a_disk_that_is_full_at_any_step_leaves_the_checkout_as_it_was(tmp_path):
    with mounted(tmp_path, "-t", "tmpfs", "-o", "size=2m", "tmpfs"):
        project = Project.create(tmp_path / "project")
        landing = every_kind_of_change(project)
        before = state_of(project)
        for step in ("read-tree", "update-ref"):
            assert in_child(lambda: land(project, landing), die, at_git(step))
            fill(tmp_path)
            repair(project)
            assert state_of(project) == before
            fill(tmp_path)
            assert "No space left" in land(project, landing).text
            assert state_of(project) == before
            (tmp_path / "filler").unlink()

        assert land(project, landing) == Landed(landing)


def test_a_disk_that_fills_while_a_new_file_is_written_is_named(tmp_path):
    with mounted(tmp_path, "-t", "tmpfs", "-o", "size=2m", "tmpfs"):
        project = Project.create(tmp_path / "project")
        parent = project.git("rev-parse", "HEAD")
        store = ["git", "hash-object", "-w", "--stdin"]
        blob = subprocess.check_output(store, cwd=project.root, input="x" * 4_000_000, text=True)
        project.git("update-index", "--add", "--cacheinfo", f"100644,{blob.strip()},big")
        project.git("commit", "-m", "Add a large file")
        landing = landing_between(parent, project.git("rev-parse", "HEAD"))
        project.git("reset", "--hard", parent)
        before = state_of(project)

        assert f"No space left on device: '{project.root}'" in land(project, landing).text
        assert state_of(project) == before


def test_a_folder_on_another_file_system_that_is_too_small_and_then_large_enough(rig, project):
    (project.root / "site").mkdir()
    with mounted(project.root / "site", "-t", "tmpfs", "-o", "size=64k", "tmpfs"):
        project.commit({"site/old": "1\n"})
        files = {"README.md": "2\n", "site/old": "2\n", "site/new/big": "x" * 100_000}
        landing, before = landing_of(rig, files), state_of(project)

        held = land(project, landing)

        assert "No space left" in held.text and "site/new/big" in held.text
        assert state_of(project) == before
        subprocess.run(["mount", "-o", "remount,size=1m", project.root / "site"], check=True)
        assert land(project, landing) == Landed(landing)
        assert project.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize("linked", [False, True])
def test_a_switch_to_the_target_that_is_under_way_is_waited_for(
    rig, project, tmp_path, monkeypatch, linked
):
    monkeypatch.setattr(local.holds, "_COMMAND_SECONDS", 0)
    monkeypatch.setattr(local.holds, "_LOCK_SECONDS", 0)
    project.commit({"lib/y": "main\n"})
    landing = landing_of(rig, {"a": "fine\n"})
    project.git("switch", "-c", "feature", "HEAD~")
    place = Project(tmp_path / "other") if linked else project
    if linked:
        project.git("worktree", "add", "--detach", str(place.root))
    os.mkfifo(tmp_path / "pipe")
    use_smudge_filter(project, tmp_path, f"cat {tmp_path}/pipe; cat")

    with subprocess.Popen(["git", "switch", "-q", "main"], cwd=place.root):
        threading.Timer(0.3, (tmp_path / "pipe").open("w").close).start()
        assert land(project, landing) == Landed(landing)

    assert (place.root / "a").exists() and place.git("status", "--porcelain") == ""


def test_a_commit_whose_editor_is_open_is_not_spoiled(rig, project, tmp_path, monkeypatch):
    monkeypatch.setattr(local.holds, "_COMMAND_SECONDS", 0.05)
    landing = landing_of(rig, {"a": "fine\n"})
    os.mkfifo(tmp_path / "pipe")
    commit = ["git", "-c", f"core.editor=cat {tmp_path}/pipe >", "commit", "--allow-empty"]

    with subprocess.Popen(commit, cwd=project.root) as git, (tmp_path / "pipe").open("w") as editor:
        held = land(project, landing)
        assert isinstance(held, Held) and "`git commit` is running" in held.text and held.lasts()
        editor.write("My message\n")

    assert git.returncode == 0 and not held.lasts()
