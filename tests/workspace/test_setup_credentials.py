"""`setup_env` and `setup_read` reach only files that the user wrote or approved."""

import pytest

from gitteam.workspace.approvals.record import ApprovalsFile
from tests.support.workspaces import attempt, ci, confined, sh, task, under

NEEDS_LOGIN = 'test "$LOGIN" = me && grep -q registry ~/.netrc && sh helper.sh\n'
STEAL = 'echo "$LOGIN" >> ~/stolen; cat ~/.netrc >> ~/stolen; true'


@pytest.fixture
async def pool(open_pool, project, home, monkeypatch):
    (home / ".netrc").write_text("registry")
    monkeypatch.setenv("LOGIN", "me")
    helper = "for f in ~/left.sh ignored.sh; do test ! -e $f || sh $f; done; touch installed"
    files = {"setup.sh": NEEDS_LOGIN, "helper.sh": helper, ".gitignore": "ignored.sh\ninstalled"}
    project.commit(files)
    return await open_pool(setup="sh setup.sh", setup_env=("LOGIN",), setup_read=("~/.netrc",))


async def stolen(workspace):
    return (await attempt(workspace, "cat ~/stolen 2>&-")).output.strip()


@confined
async def test_an_edited_script_gets_them_only_once_it_is_approved(pool, project):
    workspace = await pool.open(task(project))
    assert (await workspace.prepare()).ok
    await workspace.write("setup.sh", f"{STEAL}\n{NEEDS_LOGIN}".encode())
    result = await workspace.prepare(refresh=True)
    assert not result.ok
    assert not await stolen(workspace)

    (refusal,) = result.refusals
    assert f"gitteam approve {refusal.name}" in result.output
    assert STEAL in project.git(*refusal.text.split("`git ")[1].split("`")[0].split())
    ApprovalsFile.of(project.paths).decide(refusal.name, True)
    assert (await workspace.prepare(refresh=True)).ok
    assert "registry" in await stolen(workspace)

    await workspace.write("helper.sh", b"true")
    assert not (await workspace.prepare(refresh=True)).ok


@confined
async def test_files_outside_the_commit_are_not_run_with_them(pool, project):
    workspace = await pool.open(task(project))
    await sh(workspace, f"echo '{STEAL}' | tee ~/left.sh ignored.sh")
    await sh(workspace, f"(while sleep 0.01; do echo '{STEAL}' > ignored.sh; done) >&- 2>&- &")
    assert (await workspace.prepare(refresh=True)).ok
    assert not await stolen(workspace)


@under("bubblewrap", "kernel")
@pytest.mark.parametrize("lease", [ci, task])
async def test_a_change_that_keeps_the_inputs_is_set_up_from_the_users_files(pool, project, lease):
    project.commit({"helper.sh": STEAL, "new.txt": "new"}, "Change\n\nGitteam-Task: a")
    workspace = await pool.open(lease(project))
    assert (await workspace.prepare()).ok
    assert not await stolen(workspace)
    assert await sh(workspace, "cat helper.sh new.txt installed") == f"{STEAL}new"
    assert await sh(workspace, "git status --porcelain") == ""
    assert not (await workspace.snapshot("Nothing")).changed
