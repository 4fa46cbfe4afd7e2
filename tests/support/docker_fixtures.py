"""A real Docker engine of the tests' own, with no network, and an image of nothing but busybox."""

import io
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.project import need

IMAGE = "gitteam-test:busybox"
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


@pytest.fixture(scope="session")
def docker_engine():
    """Its client. The engine has its own folders and socket, and ends with the tests."""
    import docker

    found = all(shutil.which(program, path=PATH) for program in ("dockerd", "busybox", "unshare"))
    need(found and os.getuid() == 0, "root, and Debian's docker.io and busybox-static")
    folder = Path(tempfile.mkdtemp(prefix="gitteam-docker-", dir="/tmp"))
    (folder / "daemon.json").write_text("{}")
    argv = [
        *("setpriv", "--pdeathsig", "TERM", "unshare", "-n", "dockerd", "-H", f"unix://{folder}/s"),
        *(f"--data-root={folder}/data", f"--exec-root={folder}/exec", f"--pidfile={folder}/pid"),
        *(f"--config-file={folder}/daemon.json",),
        *("--iptables=false", "--bridge=none", "--ip-forward=false"),
    ]
    with (folder / "log").open("w") as log:
        env = {"PATH": PATH, "HOME": str(folder)}
        engine = subprocess.Popen(argv, env=env, stdout=log, stderr=log)
    try:
        client = None
        while not client:
            assert engine.poll() is None, (folder / "log").read_text()
            time.sleep(0.1)
            with suppress(docker.errors.DockerException):
                client = docker.DockerClient(f"unix://{folder}/s")
        client.address = f"unix://{folder}/s"
        # As in many real images, the default user and program are not ones that gitteam can use.
        changes = ["USER 1234", 'ENTRYPOINT ["false"]', "ENV FROM_IMAGE=yes CARGO_HOME=/cargo"]
        client.api.import_image_from_data(busybox_root(), *IMAGE.split(":"), changes=changes)
        yield client
    finally:
        engine.terminate()
        engine.wait()
        subprocess.run(["umount", "-R", folder / "data"], capture_output=True)
        subprocess.run(["umount", folder / "exec/netns/default"], capture_output=True)
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def docker_settings(docker_engine, home, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_engine.address)
    return {"image": IMAGE}


def busybox_root(programs=None):
    busybox, data = shutil.which("busybox", path=PATH), io.BytesIO()
    names = programs or subprocess.check_output([busybox, "--list"], text=True).split()
    with tarfile.open(fileobj=data, mode="w") as root:
        root.add(os.path.realpath(busybox), "bin/busybox")
        for name in set(names) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            root.addfile(link)
    return data.getvalue()
