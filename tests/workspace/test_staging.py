"""Cases of staging that the comparison with an ordinary clone does not generate."""

import pytest

from tests.support.workspaces import sh, task, under

pytestmark = under("bubblewrap")


async def test_git_add_force_and_rm_cached_count(open_pool, project):
    project.commit({"old.log": "x\n", "kept.log": "x\n"})
    project.commit({".gitignore": "*.log\n.env\n"})
    project.write({".env": "TOKEN=1\n"})
    workspace = await (await open_pool(copy=(".env",))).open(task(project))
    await sh(workspace, "touch a.log b.log && git add -f a.log .env && git rm -q --cached old.log")
    assert (await workspace.snapshot("Force")).changed == ("a.log", "old.log")

    await sh(workspace, "echo '*.tmp' >> .gitignore")
    assert (await workspace.snapshot("Ignore")).changed == (".gitignore", "a.log", "old.log")


@pytest.mark.parametrize("damage", ["echo junk > .git/index", "ln -sf /etc/passwd .git/index"])
async def test_a_damaged_index_in_the_sandbox_changes_nothing(open_pool, project, damage):
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, f"touch new; {damage}")
    assert (await workspace.snapshot("New")).changed == ("new",)


async def test_a_sparse_checkout_in_the_sandbox_deletes_nothing(open_pool, project):
    project.commit({"in/a": "1\n", "out/b": "2\n"})
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, "git sparse-checkout set in && test ! -e out && echo 3 > in/a")
    for _ in range(2):
        assert (await workspace.snapshot("Sparse")).changed == ("in/a",)


async def test_safecrlf_refuses_the_change_but_the_work_is_saved(open_pool, project):
    project.git("config", "core.autocrlf", "input")
    project.git("config", "core.safecrlf", "true")
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, r"printf 'a\r\n' > dos; echo b > unix")
    for _ in range(2):
        snapshot = await workspace.snapshot("Mixed")
        assert snapshot.changed == ("dos", "unix")
        (problem,) = snapshot.problems
        assert "'dos', CRLF will be replaced by LF" in problem
    await sh(workspace, "echo a > dos")
    assert (await workspace.snapshot("Fixed")).problems == ()


async def test_a_file_that_is_given_a_filter_is_filtered_once(open_pool, project, tmp_path):
    (tmp_path / "own.sh").write_text("tr a-z n-za-m")
    for stage in ("clean", "smudge"):
        project.git("config", f"filter.x.{stage}", f"sh {tmp_path}/own.sh")
    project.commit({"a": "plain\n"})
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, "echo 'a filter=x' > .gitattributes; touch -d 2001-01-01 a")
    assert project.git("show", f"{(await workspace.snapshot('Filter')).commit}:a") == "cynva"


async def test_a_filter_with_a_salt_leaves_untouched_files_alone(open_pool, project):
    project.git("config", "filter.x.clean", "echo $$; cat")
    project.git("config", "filter.x.smudge", "tail -n +2")
    project.commit({".gitattributes": "*.sec filter=x\n"})
    pool = await open_pool()
    for name in ("new", "reused"):
        project.commit({"a.sec": f"{name}\n"})
        workspace = await pool.open(task(project, name))
        await workspace.write("other", b"")
        assert (await workspace.snapshot("Other")).changed == ("other",)
        await workspace.close()


async def test_git_in_the_sandbox_runs_a_filter_that_holds_no_key(open_pool, project):
    for stage in ("clean", "smudge"):
        project.git("config", f"filter.x.{stage}", "tr a-z n-za-m")
    project.commit({".gitattributes": "*.sec filter=x\n", "a.sec": "plain\n"})
    workspace = await (await open_pool()).open(task(project))
    assert await sh(workspace, "touch -d 2001-01-01 a.sec; git status --short") == ""
    assert await sh(workspace, "echo x > a.sec; git restore a.sec; cat a.sec") == "plain"
