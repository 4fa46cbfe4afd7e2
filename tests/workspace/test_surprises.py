import pytest

from tests.support.workspaces import sh, task, under

pytestmark = under("bubblewrap")
IGNORED = "logs/\nbuild/\ndist/\nnode_modules/\n__pycache__/\n*.log\nenv/\n/local.json\n"


@pytest.fixture
async def workspace(open_pool, project):
    project.commit({".gitignore": IGNORED, "old.png": b"\0", "vendor/a.go": ""})
    return await (await open_pool()).open(task(project))


async def surprises_after(workspace, *names, content="text"):
    for name in names:
        await sh(workspace, f"mkdir -p $(dirname {name}); printf '{content}' > {name}")
    await workspace.snapshot("Work")
    return " ".join(await workspace.new_surprises())


async def test_ordinary_work_has_none(workspace):
    await workspace.write("made.bin", b"\0")
    await workspace.write("try.log", b"text")
    await sh(workspace, r"printf '\0\1' > old.png; printf '\377\376a\0' > utf16.txt")
    tool_files = ("dist/a.js", "node_modules/x/a.js", "env/pyvenv.cfg", "env/bin/a.py")
    others = ("logs/run.log", "src/__pycache__/a.py", "vendor/b.go", "src/a.py")
    assert await surprises_after(workspace, *tool_files, *others) == ""


async def test_an_ignored_file_that_setup_made_is_not_named(open_pool, project):
    project.commit({".gitignore": IGNORED})
    pool = await open_pool(setup="mkdir logs && touch logs/hook.sh")
    workspace = await pool.open(task(project))
    assert (await workspace.prepare()).ok

    assert "will not land: logs/a.py." in await surprises_after(workspace, "logs/a.py")


async def test_ignored_source_is_named_once(workspace):
    await workspace.write("local.json", b"{}")
    told = await surprises_after(workspace, "app/logs/a.py", "src/build/b.py")
    assert "will not land: app/logs/a.py, local.json, src/build/b.py." in told
    assert await surprises_after(workspace) == ""


async def test_build_output_is_named_by_its_folder(workspace):
    names = ("t/check", "target/debug/a", "target/debug/b", "src/.pytest_cache/v")
    told = await surprises_after(workspace, *names, content=r"\0")
    assert "will land: src/.pytest_cache/, t/check, target/." in told


async def test_markers_from_the_teammates_own_git_are_named(workspace):
    edit = "echo {0} | tee README.md > vendor/a.go".format
    await sh(workspace, f"{edit(1)}; git stash; {edit(2)}; git commit -am Two; ! git stash pop")
    half_resolved = (await workspace.read("README.md")).replace(b"<<<<<<< ", b"")
    await workspace.write("README.md", half_resolved)
    assert "leaves them: README.md, vendor/a.go." in await surprises_after(workspace)


async def test_markers_that_are_meant_are_not_named(open_pool, project):
    example = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"
    project.commit({"old.txt": example})
    workspace = await (await open_pool()).open(task(project))
    await workspace.write("new.txt", example.encode())
    await sh(workspace, r"echo more >> old.txt; printf 'Heading\n=======\n' > a.rst")
    assert await surprises_after(workspace) == ""


async def test_pythons_cache_stays_out_without_an_ignore_rule(open_pool, project):
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, "mkdir -p a/__pycache__; touch a/b.py a/__pycache__/b.pyc; git add -A")
    assert (await workspace.snapshot("Work")).changed == ("a/b.py",)
    assert await workspace.new_surprises() == []
