"""Picks the sandbox that the config asks for. If that one does not work, it is an error."""

import resource
import sys
from collections.abc import Sequence

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.sandbox.base import SandboxKind
from gitteam.sandbox.bubblewrap import Bubblewrap
from gitteam.sandbox.kernel.sandbox import Kernel
from gitteam.sandbox.seatbelt.sandbox import Seatbelt
from gitteam.sandbox.unconfined import Unconfined

_OPEN_FILES = 10_240


def choose_sandbox(
    paths: TeamPaths, config: Config, manifests: Sequence[str], commit: str = ""
) -> SandboxKind:
    """Return the configured sandbox. Docker builds from `commit`, with its `manifests`."""
    _allow_many_open_files()
    match config.sandbox:
        case "none":
            return Unconfined()
        case "auto" | "kernel" if sys.platform == "darwin":
            return Seatbelt.find()
        case "bubblewrap":
            return Bubblewrap.find()
        case "kernel":
            return Kernel.find()
        case "docker":
            from gitteam.sandbox.docker.sandbox import Docker

            return Docker.find(paths, config, manifests, commit)
        case "auto":
            return _bubblewrap_or_kernel()


def _allow_many_open_files() -> None:
    """The usual 256 or 1,024 are too few for a large team's sandboxes and their connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _bubblewrap_or_kernel() -> SandboxKind:
    try:
        return Bubblewrap.find()
    except GitteamError as no_bubblewrap:
        try:
            return Kernel.find()
        except GitteamError as no_kernel:
            raise GitteamError(
                f"No sandbox works here. {no_bubblewrap.problem} {no_kernel.problem}",
                f'{no_bubblewrap.fix} Or set sandbox = "docker" in .gitteam/config.toml, '
                'or sandbox = "none" to let agents run with all your rights.',
            ) from None
