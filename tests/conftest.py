"""Every test gets a cleaned environment, a scratch home, a dummy key and a loopback base URL."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.project import Project, linux_only

pytest_plugins = [
    f"tests.support.{path.stem}"
    for path in sorted((Path(__file__).parent / "support").glob("*_fixtures.py"))
]

SLOW_FIXTURES = {"docker_engine", "real_agents", "ollama"}
KEPT_VARIABLES = ("PATH", "CI", "TMPDIR", "PYENV_ROOT", "PYTEST_CURRENT_TEST")

# A shell starts a background job with SIGINT ignored, and the processes under test inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that start a Docker engine, an outside agent or Ollama belong to `make test-slow`.

    bubblewrap and the tests' own Docker engine run only on Linux.
    """
    for item in items:
        sandbox = item.callspec.params.get("sandbox") if hasattr(item, "callspec") else None
        if sandbox == "docker" or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        if sandbox in ("bubblewrap", "docker") or "docker_engine" in item.fixturenames:
            item.add_marker(linux_only)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in set(os.environ) - set(KEPT_VARIABLES):
        monkeypatch.delenv(name)
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    for name, value in {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GITTEAM_HOME": str(tmp_path_factory.mktemp("data")),
        "ANTHROPIC_API_KEY": "dummy-key-for-tests",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
    }.items():
        monkeypatch.setenv(name, value)
    return home


@pytest.fixture
def project(tmp_path, home):
    """A repository with one commit on main."""
    return Project.create(tmp_path / "project")
