"""The user's filters and merge drivers run, and never run an agent's file outside a sandbox."""

import base64
import shutil
import sys
from pathlib import Path

import pytest

from gitteam.git.command import DriverFailed
from gitteam.git.driver_commands import Kind, kind_of
from tests.support.filters import BRANCH, ROT13, break_bubblewrap, use_filter
from tests.support.project import need
from tests.support.workspaces import attempt, ci, sh, task


@pytest.fixture
def sandbox():
    return "kernel"


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("git-lfs clean -- %f", Kind.GIT_EXTENSION),
        ('"/usr/bin/git-crypt" clean', Kind.GIT_EXTENSION),
        ("sed -e 's/a;b/c/' -e '/tools/d' | base64", Kind.TEXT_TOOL),
        ("sh -c 'jq . | sort'", Kind.TEXT_TOOL),
        ("openssl enc -aes-256-cbc -pass env:KEY", Kind.PRIVATE),
        ("OUTSIDE/own.sh clean %f", Kind.PRIVATE),
        ("sh .git/own.sh", Kind.PRIVATE),
        ("python3 -m crypt --key OUTSIDE/own.sh", Kind.PRIVATE),
        ('"$(git rev-parse --git-common-dir)"/crypt/transcrypt clean %f', Kind.PRIVATE),
        *(
            (command, Kind.SANDBOXED)
            for command in (
                *("./new.sh", "tools/f.sh", "sh tools/f.sh", "CHECKOUT/tools/f.sh", "black -q -"),
                *("OUTSIDE/link.sh", "sed -f tools/f.sh", "cat %f", "cat | sh", "sed 'unclosed"),
                *("python3 -m tidy", "npx tidy", "python3 -c 'import json'"),
                '"$(git rev-parse --show-toplevel)"/f',
                *("awk -f CHECKOUT/not-yet.awk", "sed -f $(pwd)/f"),
            )
        ),
    ],
)
def test_where_a_command_runs(project, tmp_path, command, kind):
    project.write({"tools/f.sh": "", ".git/own.sh": "", "clean": "", "../own.sh": ""})
    outside = project.root.parent
    (outside / "link.sh").symlink_to(project.root / "tools/f.sh")
    command = command.replace("OUTSIDE", str(outside)).replace("CHECKOUT", str(project.root))
    assert kind_of(command, project.root) == kind


@pytest.mark.parametrize("attributes", [".gitattributes", ".git/info/attributes"])
async def test_filtered_text_is_stored_and_plain_text_is_checked_out(
    open_pool, project, attributes
):
    use_filter(project, attributes, clean="base64", smudge="base64 -d", required="true")
    pool = await open_pool()
    workspace = await pool.open(task(project))
    await workspace.write("a.sec", b"plain\n")
    commit = (await workspace.snapshot("Add")).commit
    assert base64.b64decode(project.git("show", f"{commit}:a.sec")) == b"plain\n"
    assert await (await pool.open(ci(project, commit))).read("a.sec") == b"plain\n"


@pytest.mark.parametrize("has_bubblewrap", [True, False])
async def test_a_script_in_the_repository_runs_confined(
    open_pool, project, tmp_path, monkeypatch, has_bubblewrap
):
    if not has_bubblewrap:
        break_bubblewrap(monkeypatch, tmp_path)
    (tmp_path / "key").write_text("the key")
    project.write({"tools/f.sh": ROT13, "a.sec": "old\n"})
    script = '"$(git rev-parse --show-toplevel)"/tools/f.sh'
    use_filter(project, clean="sh tools/f.sh %f", smudge=f"sh {script}")
    workspace = await (await open_pool()).open(task(project))
    assert await workspace.read("a.sec") == b"old\n"

    escapes = f"(touch {tmp_path}/ran here; cat {tmp_path}/key) 2>/dev/null"
    await workspace.write("tools/f.sh", f'{escapes}; echo "$1"; {ROT13}'.encode())
    await workspace.write("it's $x.sec", b"new\n" * 50_000)
    changed = (await workspace.snapshot("Add")).changed

    assert project.git("show", f"{BRANCH}:it's $x.sec") + "\n" == "it's $x.sec\n" + "arj\n" * 50_000
    assert "here" not in changed and not (tmp_path / "ran").exists()


async def test_a_process_filter_from_the_repository_runs(open_pool, project):
    server = (
        "import codecs, io, sys\n"
        "read, write = sys.stdin.buffer.read, sys.stdout.buffer.raw.write\n"
        "def get():\n"
        "    return b''.join(read(n - 4) for n in iter(lambda: int(read(4) or '0', 16), 0))\n"
        "def put(*items):\n"
        "    write(b''.join(b'%04x%s' % (len(i) + 4, i) for i in items) + b'0000')\n"
        "get(); put(b'git-filter-server', b'version=2')\n"
        "get(); put(b'capability=clean', b'capability=smudge')\n"
        "while get():\n"
        "    data = get(); put(b'status=success'); put(data.swapcase()); put()\n"
    )
    project.write({"swap.py": server})
    use_filter(project, process=f"{sys.executable} -m swap")
    workspace = await (await open_pool()).open(task(project))
    await workspace.write("a.sec", b"Plain\n")
    await workspace.snapshot("Add")
    assert project.git("show", f"{BRANCH}:a.sec") == "pLAIN"


async def test_the_users_script_has_its_key_and_none_of_the_agents_files(
    open_pool, project, tmp_path
):
    project.write({".git/key": "n-za-m"})
    (tmp_path / "own.sh").write_text('[ ! -e hook.sh ] || . ./hook.sh; tr a-z "$(cat .git/key)"')
    project.write({"a.sec": "old\n"})
    use_filter(project, **dict.fromkeys(("clean", "smudge"), f"sh {tmp_path}/own.sh hunter2"))
    workspace = await (await open_pool()).open(task(project))
    await workspace.write("hook.sh", f"touch {tmp_path}/ran".encode())
    await workspace.write("b.sec", b"new\n")
    assert not (await attempt(workspace, "(env; git config -l) | grep hunter2")).ok
    # This is what `git restore` writes where the filter is missing.
    await sh(workspace, "git show HEAD:a.sec > a.sec")

    assert (await workspace.snapshot("Add")).changed == ("b.sec", "hook.sh")
    assert project.git("show", f"{BRANCH}:b.sec") == "arj"
    assert await workspace.read("a.sec") == b"old\n"
    assert not (tmp_path / "ran").exists()


async def test_work_that_a_hook_or_a_teammate_restores_is_not_encrypted_twice(
    open_pool, project, tmp_path
):
    (tmp_path / "own.sh").write_text(ROT13)
    use_filter(project, **dict.fromkeys(("clean", "smudge"), f"sh {tmp_path}/own.sh"))
    project.write({".git/hooks/pre-commit": "#!/bin/sh\nrm a.sec; git restore a.sec"})
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    workspace = await (await open_pool()).open(task(project))
    for name in ("a.sec", "b.sec"):
        await workspace.write(name, b"new\n")
    await workspace.snapshot("Add")
    await sh(workspace, "echo mistake > b.sec; git restore b.sec")

    assert (await workspace.run_commit_hooks("Add"))[0].ok
    await workspace.snapshot("Add")

    assert project.git("show", f"{BRANCH}:a.sec", f"{BRANCH}:b.sec") == "arj\narj"


async def test_git_crypt_encrypts_what_is_saved(open_pool, project):
    need(shutil.which("git-crypt"), "git-crypt")
    project.git("crypt", "init")
    project.commit({".gitattributes": "*.sec filter=git-crypt\n", "a.sec": "old\n"})
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, "cat a.sec >> b.sec")
    await workspace.snapshot("Add")
    assert project.git("rev-parse", f"{BRANCH}:b.sec") == project.git("rev-parse", "HEAD:a.sec")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"clean": "openssl enc -odd-cipher -k hunter2"}, "odd-cipher"),
        ({"process": "no-such-program"}, "not found"),
        ({"clean": "sh f.sh"}, "ran in a sandbox"),
        ({"smudge": "cat", "required": "true"}, "no clean command"),
    ],
)
async def test_a_filter_that_cannot_run_is_named_and_the_work_waits(
    open_pool, project, settings, cause
):
    (Path.home() / ".key").write_text("the key")
    project.write({"f.sh": "key=$(cat ~/.key); cat"})
    use_filter(project, **settings)
    workspace = await (await open_pool()).open(task(project))
    await workspace.write("a.sec", b"plain\n")
    with pytest.raises(DriverFailed, match="filter `x`") as failure:
        await workspace.snapshot("Add")
    assert cause in str(failure.value) and "hunter2" not in str(failure.value)
    with pytest.raises(DriverFailed):
        await workspace.close()
    assert not project.git("for-each-ref", "refs/heads/gitteam")

    project.git("config", "--remove-section", "filter.x")
    project.git("config", "filter.x.clean", ROT13)
    await (await (await open_pool()).open(task(project))).snapshot("Add")
    assert project.git("show", f"{BRANCH}:a.sec") == "cynva"


@pytest.mark.parametrize("existing", [{}, {"a.sec": "old\n"}])
async def test_a_filtered_file_conflicts_as_plain_text(open_pool, project, existing):
    project.write(existing)
    use_filter(project, clean="base64", smudge="base64 -d")
    workspace = await (await open_pool()).open(task(project))
    await workspace.write("a.sec", b"mine\n")

    assert await workspace.merge(project.commit({"a.sec": "theirs\n"})) == ["a.sec"]

    assert b"\nmine\n=======\ntheirs\n" in await workspace.read("a.sec")
    assert (await workspace.snapshot("Too soon")).problems == ("a.sec has conflict markers.",)
    assert b"theirs" in base64.b64decode(project.git("show", f"{BRANCH}:a.sec"))


async def merge_with(open_pool, project, driver):
    project.commit(
        {".gitattributes": "list merge=m\n", "list": "m\n", "m.sh": 'sort -uo "$1" "$@"'}
    )
    project.git("config", "merge.m.driver", driver)
    workspace = await (await open_pool()).open(task(project))
    await workspace.write("list", b"m\nz\n")
    return workspace, await workspace.merge(project.commit({"list": "m\na\n"}))


@pytest.mark.parametrize("driver", ["sort -uo %A %A %B", "sh m.sh %A %B"])
async def test_a_merge_driver_runs(open_pool, project, driver):
    workspace, conflicts = await merge_with(open_pool, project, driver)
    assert (conflicts, await workspace.read("list")) == ([], b"a\nm\nz\n")


async def test_a_merge_driver_reports_a_conflict(open_pool, project):
    workspace, conflicts = await merge_with(open_pool, project, "git merge-file %A %O %B")
    assert conflicts == ["list"] and b"<<<<<<<" in await workspace.read("list")


async def test_a_merge_driver_that_cannot_run_is_named(open_pool, project):
    with pytest.raises(DriverFailed, match=r"merge driver `m`.*not found"):
        await merge_with(open_pool, project, "no-such-program %A")
