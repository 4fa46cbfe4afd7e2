"""Under `kernel`, a command changes the mode, owner, times and attributes of its own files only."""

import os
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from gitteam.sandbox.kernel.sandbox import Kernel
from tests.support.workspaces import attempt, ci, sh, task

# It tries every way to change the file, and prints the ways that worked.
CHANGE = """
import ctypes, fcntl, os, struct, sys
path, libc = sys.argv[1], ctypes.CDLL(None)
fd, named = os.open(path, os.O_RDONLY), os.open(path, os.O_PATH)
folder, name = os.open(os.path.dirname(path), os.O_PATH), os.path.basename(path)
os.symlink(path, link := f"{os.environ['TMPDIR']}/link{os.getpid()}")

def attempt(label, call, *args, **options):
    try:
        if call(*args, **options) != -1:
            print(label)
    except OSError:
        pass

ways = {"path": path, "fd": fd, "proc": f"/proc/self/fd/{named}", "dev": f"/dev/fd/{fd}"}
for way, file in {**ways, "link": link, "relative": os.path.relpath(path)}.items():
    attempt(f"chmod-{way}", os.chmod, file, 0o751)
    attempt(f"chown-{way}", os.chown, file, -1, os.getgid())
    attempt(f"utime-{way}", os.utime, file, ns=(1, 2_000_000_003))
    attempt(f"setxattr-{way}", os.setxattr, file, "user.new", b"value")
    attempt(f"removexattr-{way}", os.removexattr, file, "user.new")
attempt("chmodat", os.chmod, name, 0o751, dir_fd=folder)
attempt("lchmod", libc.lchmod, path.encode(), 0o751)
attempt("lchown", os.lchown, path, -1, os.getgid())
attempt("empty-path", libc.fchownat, named, b"", -1, -1, 0x1000)
attempt("lsetxattr", os.setxattr, path, "user.kept", b"value", follow_symlinks=False)
flags = struct.unpack("i", fcntl.ioctl(fd, 0x80086601, bytes(4)))[0]
attempt("chattr", fcntl.ioctl, fd, 0x40086602, struct.pack("i", flags | 0x40))
attempt("fssetxattr", fcntl.ioctl, fd, 0x401C5820, fcntl.ioctl(fd, 0x801C581F, bytes(28)))
"""
WAYS = 6 * 5 + 7


@pytest.fixture(params=["with namespaces", "without namespaces"])
def sandbox(request, monkeypatch):
    if request.param == "without namespaces":
        find = Kernel.find
        monkeypatch.setattr(Kernel, "find", lambda: replace(find(), has_namespaces=False))
    return "kernel"


async def test_every_change_works_inside_and_none_outside(open_pool, project, home):
    project.commit({"change.py": CHANGE, "own": ""})
    (outside := home / "notes").write_text("")
    before = outside.stat()
    workspace = await (await open_pool(read=(str(outside),))).open(task(project))

    assert await sh(workspace, f"python3 change.py {outside}") == ""
    for command in ("chmod 777", "touch", "chgrp $(id -g)"):
        for path in (outside, home, project.root / "own", f"{workspace.root}/.."):
            assert not (await attempt(workspace, f"{command} {path}")).ok
    assert not (await attempt(workspace, f"ln {outside} hard && chmod 777 hard")).ok
    assert outside.stat().st_ctime_ns == before.st_ctime_ns

    assert len((await sh(workspace, "python3 change.py $PWD/own")).split()) == WAYS
    own = Path(workspace.root, "own")
    assert (own.stat().st_mode & 0o777, own.stat().st_mtime_ns) == (0o751, 2_000_000_003)
    assert os.getxattr(own, "user.kept") == b"value"


async def test_ordinary_tools_keep_modes_and_times_and_gain_no_rights(open_pool, project):
    workspace = await (await open_pool()).open(task(project))
    script = """
        mkdir -p a/sub b; touch -d @1000 a/sub/file /dev/null; chmod 640 a/sub/file
        ln -s /nowhere a/link; touch -h -d @2000 a/link; chmod 711 a/sub
        tar c a | tar xp --no-same-owner -C b; cp -a b/a ~/c; cd ~/c
        stat -c '%a %Y' sub/file link; stat -c %a sub
    """
    assert (await sh(workspace, f"set -e{script}")).split("\n") == ["640 1000", "777 2000", "711"]
    assert not (await attempt(workspace, f"chown {os.getuid() + 1} a/sub/file")).ok
    assert "No such file" in (await attempt(workspace, "chmod 600 missing")).output


async def test_a_read_only_worktree_keeps_its_modes(open_pool, project):
    project.commit({"file": ""})
    workspace = await (await open_pool()).open(replace(ci(project), read_only=True))
    assert "Permission denied" in (await attempt(workspace, "chmod +x file")).output


async def test_shared_memory_works_and_is_private_where_it_can_be(open_pool, project):
    pool, file = await open_pool(), Path("/dev/shm", uuid.uuid4().hex)
    workspace = await pool.open(ci(project))
    parallel = "import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))"
    assert await sh(workspace, f"python3 -c '{parallel}'; echo >{file}") == "[1, 2]"
    is_shared = file.exists()
    file.unlink(missing_ok=True)
    assert is_shared == (not Kernel.find().has_namespaces)
    assert is_shared == ("/dev/shm" in " ".join(Kernel.find().not_enforced))
    await workspace.close()
    assert not (await attempt(await pool.open(ci(project)), f"test -e {file}")).ok
