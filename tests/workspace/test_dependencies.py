import subprocess
import sys
from pathlib import Path

import pytest

from gitteam.agent.wiring import open_workspaces
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.sandbox.bubblewrap import Bubblewrap
from gitteam.secrets import Secrets
from gitteam.workspace.base import PathRefused
from tests.support.project import need
from tests.support.workspaces import attempt, ci, sh, task, under

PACKAGE = '{"scripts": {"test": "node t.js"}, "dependencies": {"left": "1"}}'
COUNTED = "mkdir -p deps && cat requirements.txt > deps/installed && echo ran"


@pytest.fixture
def sandbox():
    return "bubblewrap"


@pytest.fixture
def fake_npm(tmp_path, monkeypatch):
    """Only says that it ran: these tests are about when it does."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/npm").write_text(
        "#!/bin/sh\nmkdir -p node_modules && echo own > node_modules/left\n"
    )
    (tmp_path / "bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")


@pytest.fixture
def overlays(monkeypatch):
    """Overlays need a newer bubblewrap than Debian 12 came with. `.ci/run` installs one."""
    monkeypatch.setenv("PATH", str(Path(__file__).parents[2] / ".tools/bubblewrap/bin"), ":")
    try:
        need(Bubblewrap.find().can_overlay, "bubblewrap 0.11, for overlays")
    except GitteamError as error:
        need(False, f"the bubblewrap sandbox: {error}")


@pytest.fixture
def node_project(project, fake_npm):
    project.commit({"package.json": PACKAGE, "package-lock.json": "{}"})
    project.write({"node_modules/left": "users", "node_modules/.package-lock.json": "{}"})
    return project


async def prepared(pool, lease):
    workspace = await pool.open(lease)
    result = await workspace.prepare()
    assert result.ok, result.output
    return workspace, result.output.strip()


@pytest.mark.usefixtures("overlays")
async def test_dependency_folders_are_mounted_copy_on_write_and_never_saved(
    open_pool, node_project
):
    pool = await open_pool()
    for lease in (task(node_project), ci(node_project), ci(node_project)):
        workspace, _ = await prepared(pool, lease)
        assert await workspace.read("node_modules/left") == b"users"
        assert await sh(workspace, "cat node_modules/left; echo x > node_modules/left") == "users"
        with pytest.raises(PathRefused, match="mounted from the checkout"):
            await workspace.write("node_modules/left", b"x")
        assert (await workspace.snapshot("Nothing")).changed == ()
        await workspace.close()
    assert (node_project.root / "node_modules/left").read_text() == "users"


@pytest.mark.usefixtures("overlays")
async def test_other_manifests_get_their_own_set_up_even_after_they_land(open_pool, node_project):
    pool = await open_pool()
    workspace, _ = await prepared(pool, task(node_project))
    await sh(workspace, "sed -i s/left/right/ package.json")
    assert (await workspace.prepare()).ok
    assert await sh(workspace, "cat node_modules/left") == "own"
    snapshot = await workspace.snapshot("Swap a dependency")
    assert snapshot.changed == ("package.json",)
    node_project.git("merge", "-q", snapshot.commit)
    for each in (pool, await open_pool()):
        run, _ = await prepared(each, ci(node_project))
        assert await sh(run, "cat node_modules/left") == "own"
    node_project.write({"node_modules/.package-lock.json": "installed again"})
    run, _ = await prepared(await open_pool(), ci(node_project))
    assert await sh(run, "cat node_modules/left") == "users"


@under("bubblewrap", "kernel")
async def test_set_up_runs_again_only_when_its_inputs_change(open_pool, project):
    project.commit({".gitignore": "deps/\n", "requirements.txt": "one"})
    pool = await open_pool(setup=COUNTED)
    runs = []
    for change in ({"a.py": "1"}, {"a.py": "2"}, {"requirements.txt": "two"}):
        project.commit(change)
        workspace, output = await prepared(pool, ci(project))
        runs.append((output, await sh(workspace, "cat deps/installed")))
        await workspace.close()
    assert runs == [("ran", "one"), ("", "one"), ("ran", "two")]


async def test_a_script_that_set_up_names_is_one_of_its_inputs(open_pool, project):
    pool = await open_pool(setup="sh ./tools/setup.sh")
    for word in ("one", "two"):
        project.commit({"tools/setup.sh": f"echo {word}"})
        workspace, output = await prepared(pool, ci(project))
        assert output == word
        await workspace.close()


async def test_what_one_ci_run_adds_to_set_ups_output_is_gone_for_the_next(open_pool, project):
    project.commit({".gitignore": "deps/\n", "requirements.txt": "one"})
    pool = await open_pool(setup=COUNTED)
    for _ in range(2):
        workspace, _ = await prepared(pool, ci(project))
        await sh(workspace, "test ! -e deps/extra && sleep .02 && touch deps/extra")
        await workspace.close()


async def test_ci_tests_the_commit_even_if_set_up_edits_it(open_pool, project):
    workspace, _ = await prepared(await open_pool(setup="echo x > README.md"), ci(project))
    assert await workspace.read("README.md") == b"# Sample\n"


async def test_set_up_that_failed_runs_again(open_pool, project):
    workspace = await (await open_pool(setup="echo broken; false")).open(ci(project))
    for _ in range(2):
        result = await workspace.prepare()
        assert (result.ok, result.output) == (False, "broken\n")


async def test_set_ups_output_is_not_saved_but_work_beside_it_is(open_pool, project):
    pool = await open_pool(setup="mkdir gen node_modules && touch gen/a gen/b node_modules/c; :")
    workspace, _ = await prepared(pool, task(project))
    await sh(workspace, "sleep .02; echo edited > gen/b; touch gen/mine node_modules/d")
    assert (await workspace.prepare(refresh=True)).ok
    assert (await workspace.snapshot("Work")).changed == ("gen/b", "gen/mine")


@under("bubblewrap", "kernel")
async def test_copied_and_granted_files_are_there_and_never_saved(open_pool, project):
    project.commit({".gitignore": ".env\n", "conf/tracked": "committed"})
    project.write({".env": "A=1", "conf/local": "B", "conf/tracked": "edited", "data/big": "C"})
    project.write({"certs/ca": "D", "keys/test": "", "keys/production": ""})
    pool = await open_pool(copy=(".env", "conf", "certs/", "keys/test"), read=("data",))
    workspace = await pool.open(task(project))
    assert await sh(workspace, "cat .env conf/* data/big certs/ca") == "A=1BcommittedCD"
    assert await sh(workspace, "ls keys") == "test"
    await workspace.write(".gitignore", b"!.env\n")
    assert (await workspace.snapshot("Ignore nothing")).changed == (".gitignore",)


@under("bubblewrap", "kernel", "none")
@pytest.mark.parametrize("style", ["path", "finder"])
async def test_an_editable_install_imports_the_workspace_never_the_checkout(
    open_pool, project, tmp_path, monkeypatch, style
):
    project.commit({"src/app/__init__.py": "WHOSE = 'user'", "src/gone.py": ""})
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    (site / "editable_finder.py").write_text(
        "import os, sys\nfrom importlib.util import spec_from_file_location\n"
        "class Finder:\n"
        "    def find_spec(self, name, path, target=None):\n"
        f"        stem = '{project.root}/src/' + name\n"
        "        for file in (stem + '.py', stem + '/__init__.py'):\n"
        "            if os.path.exists(file): return spec_from_file_location(name, file)\n"
        "sys.meta_path.append(Finder())\n"
    )
    line = project.root / "src" if style == "path" else "import editable_finder"
    (site / "app.pth").write_text(f"{line}\n")
    monkeypatch.setenv("PATH", str(venv / "bin"), prepend=":")
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, "sed -i s/user/teammate/ src/app/__init__.py; rm src/gone.py")
    result = await attempt(workspace, "python -c 'import app; print(app.WHOSE); import gone'")
    assert "user" not in result.output.split()
    assert "ModuleNotFoundError" in result.output
    assert "teammate" in result.output.split()


@under("bubblewrap", "kernel")
async def test_toolchains_in_the_home_folder_work_without_the_credentials_beside_them(
    open_pool, project, home, monkeypatch
):
    monkeypatch.delenv("PYENV_ROOT", raising=False)
    programs = {
        ".cargo/bin/tool-a": 'cat "$RUSTUP_HOME/toolchains/version"',
        ".nvm/versions/node/v1/bin/tool-b": 'cat "$NVM_DIR/alias"',
        ".local/share/uv/tools/c/bin/tool-c": f"cat {home}/.local/share/uv/tools/c/pyvenv.cfg",
        "sdk/go/bin/tool-d": f"cat {home}/sdk/go/pkg/tool/compile",
    }
    data = {".rustup/toolchains/version": "a", ".nvm/alias": "b", "sdk/go/pkg/tool/compile": "d"}
    data[".local/share/uv/tools/c/pyvenv.cfg"] = "c"
    secrets = [".cargo/credentials.toml", ".local/share/uv/credentials/x", ".local/share/keys"]
    settings = {".npmrc": "registry=https://me:hunter2@r.invalid/\n//r.invalid/:_authToken=hunter2"}
    for name, text in {**programs, **data, **settings, **dict.fromkeys(secrets, "hunter2")}.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"#!/bin/sh\n{text}" if name in programs else text)
        (home / name).chmod(0o755)
    (home / ".local/bin").mkdir()
    (home / "hop").mkdir()
    (home / "hop/c").symlink_to("../.local/share/uv/tools/c/bin/tool-c")
    (home / ".local/bin/tool-c").symlink_to(home / "hop/c")
    for folder in (".cargo/bin", ".nvm/versions/node/v1/bin", ".local/bin", "sdk/go/bin", "."):
        monkeypatch.setenv("PATH", str(home / folder), prepend=":")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2@proxy.invalid")
    pool = await open_pool(setup="echo $HTTPS_PROXY; cat ~/.npmrc")
    workspace, output = await prepared(pool, task(project))
    proxy, settings = output.splitlines()
    assert "hunter2" not in proxy
    assert settings == "registry=https://r.invalid/"
    assert await sh(workspace, "tool-a; tool-b; tool-c; tool-d") == "abcd"
    paths = " ".join(str(home / name) for name in (*secrets, ".npmrc"))
    assert "hunter2" not in (await attempt(workspace, f"cat {paths}")).output


@under("bubblewrap", "kernel")
async def test_granting_a_folder_reveals_no_checkout_or_credential_inside_it(
    open_pool, project, home, tmp_path
):
    project.write({"notes": "hunter2"})
    (home / ".ssh").mkdir()
    (home / ".ssh/id").write_text("hunter2")
    (home / "open").write_text("fine")
    workspace = await (await open_pool(read=("~", ".."))).open(task(project))
    output = (
        await attempt(workspace, f"cat {home}/open {home}/.ssh/id {project.root}/notes")
    ).output
    assert output.startswith("fine") and "hunter2" not in output


@pytest.mark.usefixtures("overlays")
async def test_an_overlay_leaves_no_empty_folder_that_passes_for_set_ups_output(
    open_pool, node_project
):
    mounted = node_project.git("rev-parse", "HEAD")
    pool = await open_pool()
    own = node_project.commit({"package-lock.json": '{"other": 1}'})
    for name, commit, expected in (("a", own, "own"), ("b", mounted, "users"), ("c", own, "own")):
        workspace, _ = await prepared(pool, task(node_project, name, commit=commit))
        assert await sh(workspace, "cat node_modules/left") == expected
        await workspace.close()


@pytest.mark.usefixtures("overlays")
async def test_an_overlay_does_not_cover_files_of_the_commit(open_pool, node_project):
    pool = await open_pool()
    node_project.commit({"node_modules/committed": ""})
    workspace, _ = await prepared(pool, task(node_project))
    assert await sh(workspace, "ls node_modules") == "committed"


@pytest.mark.parametrize(
    "settings",
    [{"ports": (80,)}, {"ports": (70000,)}, {"read": ("README.md",)}, {"copy": ("../x",)}],
)
async def test_a_grant_that_cannot_work_is_refused(project, settings):
    with pytest.raises(GitteamError, match=f"`{next(iter(settings))}` cannot"):
        await open_workspaces(project.paths, Config(sandbox="none", **settings), Secrets())
