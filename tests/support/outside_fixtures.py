"""Real outside agents: our own copies, with a dummy key and no network but loopback."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.project import IN_NAMESPACE, ROOT, need

INSTALLED = ROOT / ".tools/agents/node_modules/.bin"


@pytest.fixture
def real_agents(home, monkeypatch):
    """Never those on the user's PATH, which may be signed in."""
    found = all((INSTALLED / name).exists() for name in ("claude", "opencode"))
    need(found and shutil.which("bwrap"), "bubblewrap, and the agents that .ci/run installs")
    monkeypatch.setenv("PATH", f"{INSTALLED}{os.pathsep}{os.environ['PATH']}")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """A test of real agents or Ollama runs in a pytest of its own, in a new network namespace."""
    if {"real_agents", "ollama"}.isdisjoint(pyfuncitem.fixturenames) or IN_NAMESPACE:
        return None
    namespace = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    namespace += ["--setenv", "GITTEAM_TEST_NAMESPACE", "1"]
    inner = [sys.executable, "-m", "pytest", "-q", "-m", "", "-p", "no:cacheprovider"]
    result = subprocess.run(
        [*namespace, *inner, pyfuncitem.nodeid], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout + result.stderr
    return True
