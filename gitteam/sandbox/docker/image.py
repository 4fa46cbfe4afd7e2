"""Finds the image that the config names, or builds one from the project's Dockerfile."""

import hashlib
import io
import os
import re
import tarfile
from collections.abc import Sequence
from pathlib import Path

from docker import DockerClient
from docker.errors import BuildError, ImageNotFound

from gitteam.errors import GitteamError
from gitteam.git.index import tracked_files
from gitteam.git.project_files import CheckoutFiles
from gitteam.git.repo import Repo

_DOCKERFILES = (".gitteam/Dockerfile", "Dockerfile")
_LAST_LINES = 20


def find_image(client: DockerClient, repo: Repo, name: str | None, manifests: Sequence[str]) -> str:
    """Return the image's id rather than its tag, which could move during a run."""
    if name:
        try:
            return str(client.images.get(name).id)
        except ImageNotFound:
            raise GitteamError(
                f"The Docker engine has no image `{name}`.", f"Run `docker pull {name}`."
            ) from None
    for dockerfile in _DOCKERFILES:
        if CheckoutFiles(repo.root).read(dockerfile) is not None:
            return _build(client, repo, dockerfile, manifests)
    raise GitteamError(
        "The Docker sandbox needs an image, and the project has no Dockerfile.",
        'Name one in .gitteam/config.toml, as in image = "python:3.13".',
    )


def _build(client: DockerClient, repo: Repo, dockerfile: str, manifests: Sequence[str]) -> str:
    try:
        image, _ = client.images.build(
            fileobj=_build_context(repo, dockerfile, manifests),
            custom_context=True,
            dockerfile=dockerfile,
            tag=f"gitteam:{hashlib.sha256(os.fsencode(repo.root)).hexdigest()[:12]}",
            forcerm=True,
        )
    except BuildError as error:
        log = "".join(str(entry.get("stream", "")) for entry in error.build_log).splitlines()
        raise GitteamError(
            "\n".join([f"{dockerfile} does not build: {error.msg}", *log[-_LAST_LINES:]]),
            "The build gets only manifests, lock files and the tracked files that it names, and "
            f"no BuildKit. Write a {_DOCKERFILES[0]} with just the tools, or set `image`.",
        ) from None
    return str(image.id)


def _build_context(repo: Repo, dockerfile: str, manifests: Sequence[str]) -> io.BytesIO:
    """Pack the Dockerfile, the manifests and the tracked files that the Dockerfile names.

    Other source is left out, so that CI cannot pass by testing a stale copy in the image.
    """
    content = CheckoutFiles(repo.root).read(dockerfile) or b""
    words = re.findall(r"[\w.][\w./-]*", content.decode(errors="replace"))
    named = {str(Path(word)) for word in words}.intersection(tracked_files(repo.git))
    found = tracked_files(repo.git, named=manifests)
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        entry = tarfile.TarInfo(dockerfile)
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
        for name in sorted({*named, *found} - {dockerfile}):
            if (repo.root / name).is_file():
                archive.add(repo.root / name, name)
    context.seek(0)
    return context
