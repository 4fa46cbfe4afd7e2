"""Provides real workspaces. A sandbox joins the conformance suite with an entry in SANDBOXES."""

import pytest

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.secrets import Secrets
from tests.support.project import need

SANDBOXES = {"bubblewrap": None, "kernel": None, "docker": "docker_settings", "none": None}
"""This maps each sandbox to the fixture that gives its extra settings, if it needs any."""


@pytest.fixture(params=SANDBOXES)
def sandbox(request):
    return request.param


@pytest.fixture
def sandbox_settings(request, sandbox):
    extra = request.getfixturevalue(SANDBOXES[sandbox]) if SANDBOXES[sandbox] else {}
    return {"sandbox": sandbox, **extra}


@pytest.fixture
async def open_pool(project, sandbox_settings):
    """`await open_pool(**settings)` gives a pool for `project`, closed after the test."""
    from gitteam.agent.wiring import open_workspaces

    pools = []

    async def opener(of=project, **settings):
        config = Config(**{**sandbox_settings, **settings})
        try:
            pools.append(
                await open_workspaces(of.paths, config, Secrets.from_config(config, of.root))
            )
        except GitteamError as error:
            need(False, f"the {config.sandbox} sandbox: {error}")
        return pools[-1]

    yield opener
    for pool in pools:
        await pool.close()
