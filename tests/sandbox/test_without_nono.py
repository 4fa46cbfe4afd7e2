"""nono-py has no wheel for some platforms. gitteam installs and runs there without it."""

import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.sandbox.choice import choose_sandbox
from tests.support.project import linux_only

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


@pytest.fixture
def choose(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "nono_py", None)
    paths = project.paths
    return lambda name: choose_sandbox(paths, Config(sandbox=name), ())


@pytest.mark.parametrize(
    ("system", "machine", "python", "expected"),
    [
        ("linux", "x86_64", "3.14", {"nono-py"}),
        ("linux", "aarch64", "3.11", {"nono-py"}),
        ("linux", "x86_64", "3.15", set()),
        ("linux", "riscv64", "3.14", set()),
        ("darwin", "arm64", "3.15", set()),
        ("darwin", "x86_64", "3.13", {"cryptography"}),
    ],
)
def test_only_what_has_a_wheel_is_required(system, machine, python, expected):
    platform = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    marked = [each for each in map(Requirement, PROJECT["dependencies"]) if each.marker]
    assert {each.name for each in marked if each.marker.evaluate(platform)} == expected


@linux_only
def test_auto_uses_bubblewrap_or_names_the_cause_and_the_fix(choose, monkeypatch, tmp_path):
    assert choose("auto").name == "bubblewrap"
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("auto", "kernel"):
        with pytest.raises(GitteamError, match=r"(?s)needs nono-py.*3\.14.*bubblewrap"):
            choose(name)
