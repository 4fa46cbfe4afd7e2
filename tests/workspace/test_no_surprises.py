"""Temporary files, long output, lent dependencies and conflicts, as an agent meets them."""

import re

import pytest

from gitteam.workspace.base import PathRefused, Search
from tests.support.workspaces import ci, confined, sh, task, under

NPM = """#!/bin/sh
rm -rf node_modules; mkdir node_modules
! grep bad package.json && echo own >node_modules/a
"""


@confined
async def test_only_the_sandboxs_own_temporary_files_can_be_read(open_pool, project, tmp_path):
    (hosts := tmp_path / "hosts").write_text("private")
    workspace = await (await open_pool()).open(task(project))
    script = r"""printf 'a\n\377b\n' >"$TMPDIR/-it's"; ln -s "$PWD" $TMPDIR/tree
        ln -s "$PWD/README.md" $TMPDIR/link; mkfifo $TMPDIR/fifo; echo $TMPDIR"""
    temp = await sh(workspace, script)

    assert await workspace.read(f"{temp}/-it's") == b"a\n\xffb\n"
    found = await workspace.grep(Search(pattern="b", path="$TMPDIR/-it's", before=1))
    assert found == ["$TMPDIR/-it's-1-a", "$TMPDIR/-it's:2:\ufffdb"]
    for name in ("link", "tree/README.md", "fifo", "missing", "", "../../etc/passwd"):
        with pytest.raises(PathRefused, match="outside the workspace"):
            await workspace.read(f"$TMPDIR/{name}")
    with pytest.raises(PathRefused, match="outside the workspace"):
        await workspace.read(str(hosts))
    with pytest.raises(PathRefused, match="with Bash"):
        await workspace.write("$TMPDIR/new", b"")


@under("none")
async def test_without_a_sandbox_the_hosts_temporary_files_are_refused(
    open_pool, project, tmp_path
):
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, f"echo private >{tmp_path}/file")
    with pytest.raises(PathRefused, match="outside the workspace"):
        await workspace.read(f"{tmp_path}/file")


async def test_long_output_is_saved_where_its_gap_says(open_pool, project):
    workspace = await (await open_pool(setup="seq 30000; false")).open(task(project))
    for output in ((await workspace.prepare()).output, await sh(workspace, "seq 20000")):
        [(first, last, path)] = re.findall(r"line (\d+) to line (\d+)\..* on (.*)\]", output)
        assert f"\n{int(first) - 1}\n" in output and f"\n{int(last) + 1}\n" in output
        assert (await workspace.read(path)).split()[9999] == b"10000"
        assert await sh(workspace, f"sed -n 10000p '{path}'") == "10000"
    assert (await workspace.snapshot("Nothing")).changed == ()


@under("bubblewrap", "kernel")
async def test_lent_dependencies_outlast_a_needless_or_failed_setup(
    open_pool, project, tmp_path, monkeypatch
):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/npm").write_text(NPM)
    (tmp_path / "bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    package = '{"scripts": {"test": "node t.js"}, "dependencies": {"a": "1"}}'
    project.commit({"package.json": package, "package-lock.json": "{}"})
    project.write({"node_modules/a": "users"})
    pool = await open_pool()
    workspace = await pool.open(task(project))
    assert (await workspace.prepare()).ok
    assert "stay as they are" in (await workspace.prepare(refresh=True)).output
    assert await sh(workspace, "cat node_modules/a; echo bad >package.json") == "users"

    for refresh in (True, False):
        failed = await workspace.prepare(refresh=refresh)
        assert not failed.ok and "back in place" in failed.output
        assert await sh(workspace, "cat node_modules/a") == "users"
    broken = await workspace.snapshot("Break the manifest")
    assert broken.changed == ("package.json",)
    assert not (await (await pool.open(ci(project, broken.commit))).prepare()).ok

    await workspace.write("package.json", b"{ }")
    assert (await workspace.prepare(refresh=True)).ok
    assert await sh(workspace, "cat node_modules/a") == "own"
    assert (project.root / "node_modules/a").read_text() == "users"


@under("bubblewrap", "kernel")
async def test_a_conflict_is_unmerged_until_it_is_resolved_in_any_usual_way(open_pool, project):
    names = ["added", "edited", "gone", "ours", "the irs"]
    project.commit(dict.fromkeys(names, "base\n"))
    pool, lease = await open_pool(), task(project)
    workspace = await pool.open(lease)
    for name in names:
        await workspace.write(name, b"mine\n")
    target = project.commit({**dict.fromkeys(names, "target\n"), "gone": None, "new": "new\n"})
    assert await workspace.merge(target) == names
    await workspace.close()

    workspace = await pool.open(lease)
    assert "Unmerged paths" in await sh(workspace, "git status")
    status = await sh(workspace, "git status --short")
    assert [line[:2] for line in status.splitlines()] == ["UU", "UU", "UD", "UU", "UU"]
    assert "++<<<<<<<" in await sh(workspace, "git diff edited")
    await sh(workspace, "git checkout --ours ours; git checkout --theirs the*; git rm -q gone")
    await sh(workspace, "echo both >added; git add added; ! git merge --abort")
    assert (await workspace.snapshot("Resolve")).problems == ("edited has conflict markers.",)
    assert await sh(workspace, "git status --short") == "UU edited"

    await workspace.write("edited", b"both\n")
    assert not (await workspace.snapshot("Resolve")).problems
    assert await sh(workspace, "git status --short; cat ours the* new") == "mine\ntarget\nnew"
