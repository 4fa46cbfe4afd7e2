"""Helps tests to make leases and run commands in workspaces."""

import asyncio
import os

import psutil
import pytest

from gitteam.workspace.base import Lease
from tests.support.workspace_fixtures import SANDBOXES


def under(*names):
    return pytest.mark.parametrize("sandbox", names)


confined = under(*(name for name in SANDBOXES if name != "none"))


def task(project, name="a", **fields):
    fields.setdefault("commit", project.git("rev-parse", "HEAD"))
    return Lease(purpose="task", branch=project.paths.task_branch(name), **fields)


def ci(project, commit="HEAD"):
    return Lease(purpose="ci", commit=project.git("rev-parse", commit))


async def attempt(workspace, command, **options):
    return await workspace.run(command, timeout=120, **options)


async def sh(workspace, command, **options):
    result = await attempt(workspace, command, **options)
    assert result.ok, result
    return result.output.strip()


def sleeper():
    """Return a unique `sleep` command, so that `is_running` can find its process."""
    return f"sleep 9{int.from_bytes(os.urandom(3)):08}"


def is_running(command):
    return any(each.info["cmdline"] == command.split() for each in psutil.process_iter(["cmdline"]))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)
