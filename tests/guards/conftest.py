import json

import pytest

from gitteam.config import Config
from gitteam.git.project_files import CheckoutFiles
from gitteam.guards.load import load_guards


@pytest.fixture
def guards_of(project):
    def guards_of(settings=None, **config):
        if settings is not None:
            project.write({".claude/settings.json": json.dumps(settings)})
        return load_guards(CheckoutFiles(project.root), Config(**config))

    return guards_of


@pytest.fixture
def guarded(bench, project):
    """Open a workspace that has `files`, for agents that are bound by `settings`."""

    async def guarded(settings, files=None, **config):
        project.write({".claude/settings.json": json.dumps(settings)})
        workspace = await bench.open_workspace(files)
        bench.restart(**config)
        return workspace

    return guarded
