"""Sandboxes without overlays get copies of the user's dependency folders."""

import json
import subprocess
import sys

import pytest

from gitteam.sandbox.bubblewrap import Bubblewrap
from tests.support.workspaces import ci, sh, task, under

pytestmark = under("bubblewrap", "kernel")


@pytest.fixture(autouse=True)
def no_overlays(monkeypatch):
    find = Bubblewrap.find
    monkeypatch.setattr(Bubblewrap, "find", lambda: Bubblewrap(find().program, can_overlay=False))


@pytest.fixture
def site(project):
    """The checkout has a `.venv` with an editable install, and a script as pip writes them."""
    project.commit({"src/app.py": "WHOSE = 'user'"})
    venv = project.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    (site / "app.pth").write_text(f"{project.root}/src\n")
    (venv / "bin/check").write_text(f"#!{venv}/bin/python\nimport app\nprint(app.WHOSE)\n")
    (venv / "bin/check").chmod(0o755)
    return site


async def prepared(pool, lease):
    workspace = await pool.open(lease)
    result = await workspace.prepare()
    assert result.ok, result.output
    return workspace


@pytest.mark.parametrize("data_folder", ["data", "Application Support"])
async def test_an_environment_in_the_checkout_runs_the_teammates_code(
    open_pool, project, site, tmp_path, monkeypatch, data_folder
):
    monkeypatch.setenv("GITTEAM_HOME", str(tmp_path / data_folder))
    workspace = await prepared(await open_pool(), task(project))
    await workspace.write("src/app.py", b"WHOSE = 'teammate'")
    assert await sh(workspace, "env -i PYTHONDONTWRITEBYTECODE=1 .venv/bin/check") == "teammate"
    await sh(workspace, "rm .venv/bin/check; echo x >> .venv/lib/*/site-packages/app.pth")
    assert (await workspace.snapshot("Work")).changed == ("src/app.py",)
    assert (site / "app.pth").read_text() == f"{project.root}/src\n"
    assert (project.root / ".venv/bin/check").exists()


async def test_a_copy_is_made_again_only_when_it_or_its_source_changed(open_pool, project):
    project.write({"node_modules/left": "one", "node_modules/right": ""})
    (project.root / "node_modules/own").symlink_to(project.root / "README.md")
    project.write({"README.md": "the user's edit"})
    pool, times = await open_pool(), []
    for command in ("mkdir node_modules/.cache", "rm node_modules/right", ":"):
        workspace = await prepared(pool, ci(project))
        assert await sh(workspace, "cat node_modules/{left,right,own}") == "one# Sample"
        times.append(await sh(workspace, f"stat -c %z node_modules/left; {command}"))
        await workspace.close()
    assert times[0] == times[1] != times[2]
    project.write({"node_modules/left": "two"})
    assert (
        await sh(await prepared(await open_pool(), ci(project)), "cat node_modules/left") == "two"
    )


async def test_set_up_brings_back_a_copy_that_was_removed(open_pool, project):
    project.write({"node_modules/left": "one"})
    workspace = await prepared(await open_pool(), task(project))
    await sh(workspace, "git clean -fdx")
    assert (await workspace.prepare(refresh=True)).ok
    assert await sh(workspace, "cat node_modules/left") == "one"


async def test_a_changed_manifest_gets_set_up_and_no_copy(
    open_pool, project, tmp_path, monkeypatch
):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/npm").write_text("#!/bin/sh\nmkdir -p node_modules; touch node_modules/own\n")
    (tmp_path / "bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    manifest = '{"scripts": {"test": "node t.js"}, "dependencies": {"left": "1"}}'
    project.commit({"package.json": manifest, "package-lock.json": "{}"})
    project.write({"node_modules/users": ""})
    pool = await open_pool()
    workspace = await prepared(pool, task(project))
    assert await sh(workspace, "sed -i s/left/right/ package.json; ls node_modules") == "users"
    assert (await workspace.prepare()).ok
    assert await sh(workspace, "ls node_modules") == "own"
    await workspace.close()
    assert await sh(await prepared(pool, task(project, "b")), "ls node_modules") == "users"


@pytest.mark.parametrize("editable", [True, False])
async def test_an_environment_with_a_fixed_copy_of_the_project_is_not_lent(
    open_pool, project, site, editable
):
    project.commit({"requirements.txt": "", "test_a.py": ""})
    origin = {"url": project.root.as_uri(), "dir_info": {"editable": editable}}
    (site / "app-1.dist-info").mkdir()
    (site / "app-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    assert bool((await open_pool())._host.dependencies.lendable) == editable
