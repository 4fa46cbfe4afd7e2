"""On macOS, the release kept workspaces in a folder with a space in its name."""

from pathlib import Path
from types import SimpleNamespace

from gitteam import paths
from tests.release.state_files import restore
from tests.release.test_stored_state import script_the_rest
from tests.support.project import Project


def test_unsaved_work_is_found_there_and_new_paths_have_no_space(
    tmp_path, home, monkeypatch, model
):
    project = Project(tmp_path.resolve() / "project")
    former = home.resolve() / "Library/Application Support/gitteam"
    former.mkdir(parents=True)
    restore(Path(__file__).with_name("format_1"), project.root, former)
    monkeypatch.delenv("GITTEAM_HOME")
    monkeypatch.setattr(paths, "sys", SimpleNamespace(platform="darwin"))
    script_the_rest(model)

    # This stores the list of folders, which the run then reads on any system.
    assert project.paths.workspaces.is_relative_to(home.resolve() / ".local/share/gitteam")
    project.gitteam("run", "--yes", expect=1)

    assert project.git("show", "main:unsaved.txt") == "written before the kill"
