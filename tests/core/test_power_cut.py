"""What was reported done is on the disk.

A power cut is a copy of a mounted file system's image: it lacks all that is only in memory.
"""

import re
import subprocess
from contextlib import contextmanager

import pytest

from gitteam.agent.transcript import Transcript, read_steps
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.gate.base import Landed
from gitteam.gate.landers.local import LocalLander
from gitteam.mailbox.mailbox import Mailbox
from gitteam.storage import sync_file_system
from tests.support.gate_rig import Rig
from tests.support.landings import land_command, landing_of, mounted, state_of
from tests.support.project import GITTEAM, Project
from tests.support.workspaces import sh, task, under


class Disk:
    def __init__(self, folder):
        self.image, self.root = folder / "disk.img", folder / "disk"
        self.root.mkdir()
        subprocess.run(["mkfs.ext4", "-q", "-b4096", self.image, "24m"], check=True)

    @contextmanager
    def after_a_power_cut(self):
        """Show what would be left, at the same paths."""
        copy = self.image.with_name("copy.img")
        subprocess.run(["cp", "--remove-destination", self.image, copy], check=True)
        with mounted(self.root, "-o", "loop", copy):
            yield


@pytest.fixture
def disk(tmp_path, monkeypatch):
    disk = Disk(tmp_path)
    monkeypatch.setenv("GITTEAM_HOME", str(disk.root / "data"))
    # Without these options, ext4 would itself flush every few seconds, and on a rename.
    with mounted(disk.root, "-o", "loop,commit=600,noauto_da_alloc", disk.image):
        yield disk


@pytest.fixture
def project(disk):
    project = Project.create(disk.root / "project")
    sync_file_system(disk.root)
    return project


def test_what_was_not_forced_to_disk_is_lost(disk, project):
    project.write({"a": "1\n"})

    with disk.after_a_power_cut():
        assert project.git("status", "--porcelain") == ""


def test_the_board_survives(disk, project):
    board = Board(project.paths)
    board.add(Task(id="a", title="First"))
    board.apply("a", "claim", by="ada", owner="ada")

    with disk.after_a_power_cut():
        assert Board(project.paths).get("a").owner == "ada"
        project.git("fsck", "--full")


def test_mail_and_transcripts_survive(disk, project):
    paths = project.paths
    Mailbox(paths, ["lead"]).send("user", "lead", "Hello")
    with disk.after_a_power_cut():
        assert [message.text for message in Mailbox(paths).unread("lead")] == ["Hello"]

    for text in ("first", "second"):
        Transcript(paths.transcripts / "a.jsonl").add_note(text, text)
    with disk.after_a_power_cut():
        assert [step.text for step in read_steps(paths.transcripts, "a")] == ["first", "second"]


@under("none")
async def test_a_teammates_files_and_its_saved_work_survive(disk, project, open_pool):
    workspace = await (await open_pool()).open(task(project))

    def files_after_a_power_cut():
        with disk.after_a_power_cut():
            (state,) = disk.root.glob("data/*/*/1/state.json")
            assert '"unsaved": true' in state.read_text()
            return {path.name: path.read_text() for path in state.parent.glob("tree/[A-z]*")}

    assert files_after_a_power_cut() == {"README.md": "# Sample\n"}
    await workspace.write("a", b"written\n")
    assert files_after_a_power_cut()["a"] == "written\n"
    await sh(workspace, "echo made > b")
    assert files_after_a_power_cut()["b"] == "made\n"

    await workspace.close()
    with disk.after_a_power_cut():
        assert project.git("show", f"{project.paths.task_branch('a')}:b") == "made"


async def test_a_landing_survives(disk, project):
    landing = landing_of(Rig(project), {"README.md": "new\n", "lib/a": "new\n"})

    assert await LocalLander(project.paths, "main").land(landing) == Landed(landing)

    after = state_of(project)
    with disk.after_a_power_cut():
        assert not (project.root / ".git/index.lock").exists()
        assert await LocalLander(project.paths, "main").contains(landing.commit)
        assert state_of(project) == after


def assert_order(project, command, *steps):
    """Check that the system calls of `command` match these patterns, one after the other."""
    log = project.root.parent / "calls"
    calls = "trace=fsync,rename,renameat,renameat2,link,linkat"
    subprocess.run(
        ["strace", "-fy", "-e", calls, "-o", log, *command], cwd=project.root, check=True
    )
    lines = iter(log.read_text().splitlines())
    for step in steps:
        assert any(re.search(step, line) for line in lines), f"{step}\n{log.read_text()}"


def test_content_reaches_the_disk_before_its_name_and_objects_before_their_ref(project):
    assert_order(
        project,
        [*GITTEAM, "task", "add", "First"],
        *(r"fsync.*/objects/../tmp_obj", r"rename.*objects/../tmp_obj", r"fsync.*/objects/..>"),
        *(r"fsync.*/board\.lock", r"rename.*/board\.lock", r"fsync.*refs/heads/gitteam/default>"),
    )
    assert_order(
        project,
        [*GITTEAM, "send", "lead", "Hello"],
        *(r"fsync.*/new/.*\.tmp", r"rename.*/new/", r"fsync.*/lead/new>"),
    )


def test_the_journal_reaches_the_disk_before_the_files_and_those_before_the_branch(project):
    assert_order(
        project,
        land_command(landing_of(Rig(project), {"README.md": "new\n"})),
        *(r"fsync.*journal\.json", r"fsync.*/new/README", r"rename.*/new/README"),
        *(r"fsync.*/project>", r"fsync.*landing-\w+/index>"),
        *(r"fsync.*/main\.lock", r"rename.*/main\.lock", r"fsync.*/refs/heads>"),
        *(r"rename.*\.git/index\"", r"fsync.*/\.git>"),
    )
