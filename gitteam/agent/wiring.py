"""Opens the workspaces that agents work in."""

from importlib.util import find_spec

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.secrets import Secrets
from gitteam.workspace.base import Workspaces
from gitteam.workspace.pool import open_pool


async def open_workspaces(paths: TeamPaths, config: Config, secrets: Secrets) -> Workspaces:
    if not config.cluster:
        return await open_pool(paths, config, secrets)
    if not find_spec("ray"):
        raise GitteamError("A cluster needs Ray.", "Install gitteam with its `ray` extra.")
    from gitteam.cluster.pool import ClusterPool

    return await ClusterPool.join(paths, config, secrets, config.cluster)
