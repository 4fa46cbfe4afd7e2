"""The user's own files in system and toolchain folders are hidden. Every secret here is a dummy."""

import os

import pytest

from gitteam.workspace.environment import toolchains
from tests.support.workspaces import attempt, ci, confined, sh, under

SECRET = "dummy-hunter2"
PROGRAM = '#!/bin/sh\ncat "$(dirname "$0")/{}"\n'


def put(path, text=SECRET, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


@pytest.fixture
def system(tmp_path, monkeypatch):
    """A folder that gitteam treats as it does /etc and /opt."""
    folder = tmp_path / "system"
    folder.mkdir()
    monkeypatch.setattr(toolchains, "_SYSTEM_FOLDERS", (*toolchains._SYSTEM_FOLDERS, str(folder)))
    return folder


async def read_all(workspace, paths):
    return (await attempt(workspace, f"cat {' '.join(map(str, paths))}")).output


@confined
async def test_what_other_accounts_cannot_read_is_hidden(open_pool, project, system, sandbox):
    secrets = [
        put(system / "token", mode=0o600),
        put(system / "app/deep/down/in/it/group.conf", mode=0o640),
        put(system / "app/bin/backup", mode=0o700),
        put(system / "closed/open.conf"),
    ]
    (system / "closed").chmod(0o750)
    (system / "link").symlink_to("token")
    public = put(system / "app/public.conf", "for everyone")
    gone = put(system / "gone", mode=0o600)
    pool = await open_pool()
    gone.unlink()
    output = await read_all(await pool.open(ci(project)), [*secrets, system / "link", public])
    assert SECRET not in output
    assert ("for everyone" in output) == (sandbox != "docker")


@under("bubblewrap", "kernel")
async def test_a_folder_of_path_shows_only_its_programs(
    open_pool, project, home, system, monkeypatch
):
    put(home / "dotfiles/bin/own", PROGRAM.format("lib/part"), 0o700)
    put(home / "dotfiles/bin/lib/part", "own works\n", 0o600)
    (home / "bin").symlink_to("dotfiles/bin")
    put(system / "closed/bin/shut", PROGRAM.format("../lib/part"), 0o750)
    put(system / "closed/lib/part", "shut works\n", 0o640)
    (system / "closed").chmod(0o750)
    put(home / "env/pyvenv.cfg", "")
    put(home / "env/bin/installed", PROGRAM.format("../data"), 0o755)
    put(home / "env/data", "installed works\n")
    secrets = [put(home / "bin" / name) for name in ("keys.sh", ".token", "notes/passwords")]
    secrets += [put(system / "closed" / name) for name in ("secrets.yml", "bin/key")]
    secrets += [put(home / "env/token", mode=0o600), home / "dotfiles/bin/keys.sh"]
    for folder in (home / "bin", system / "closed/bin", home / "env/bin"):
        monkeypatch.setenv("PATH", str(folder), os.pathsep)
    workspace = await (await open_pool()).open(ci(project))
    assert await sh(workspace, "own; shut; installed") == "own works\nshut works\ninstalled works"
    assert SECRET not in await read_all(workspace, secrets)


@under("bubblewrap", "kernel")
async def test_read_grants_a_private_file_or_folder(open_pool, project, system):
    files = [put(system / name, name, 0o600) for name in ("licence", "app/conf", "other")]
    pool = await open_pool(read=(str(files[0]), str(system / "app")))
    workspace = await pool.open(ci(project))
    assert await sh(workspace, f"cat {' '.join(map(str, files))} 2>&-; :") == "licenceapp/conf"
