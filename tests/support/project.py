"""A real repository, and the real command line run inside it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import git
import pytest

from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths

GITTEAM = [sys.executable, "-m", "gitteam"]
ROOT = Path(__file__).parents[2]
IN_NAMESPACE = "GITTEAM_TEST_NAMESPACE" in os.environ
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def need(available, what):
    """Skip on a user's machine when a real component is missing; fail in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def use_git_for(options, monkeypatch):
    """reftable needs a newer git than many systems have. `.ci/run` installs one."""
    if "--ref-format=reftable" in options:
        use_newer_git(monkeypatch)


def use_newer_git(monkeypatch):
    newer = Path(__file__).parents[2] / ".tools/git/bin"
    monkeypatch.setenv("PATH", str(newer), prepend=os.pathsep)
    need(git.Git().version_info >= (2, 45), "git 2.45")


@dataclass
class Project:
    """Uses GitPython's command wrapper, since its other classes fail on reftable and SHA-256."""

    root: Path

    @classmethod
    def create(cls, root, files=None, init_options=()):
        root.mkdir(parents=True)
        git.Git(root).init(*init_options)
        project = cls(root)
        project.commit(files or {"README.md": "# Sample\n"}, "Start the project")
        return project

    @property
    def repo(self):
        return Repo.discover(self.root)

    @property
    def paths(self):
        return TeamPaths(self.repo)

    def git(self, *args):
        # GitPython would run the command in the current folder if a test had removed `root`.
        result = subprocess.run(["git", *args], cwd=self.root, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def write(self, files):
        """A content of None deletes the file."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="Change files"):
        self.write(files)
        commands = git.Git(self.root)
        commands.add("--", *files)
        commands.commit("-m", message)
        return commands.rev_parse("HEAD")

    def configure(self, **settings):
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
        self.write({".gitteam/config.toml": "".join(lines)})

    def gitteam(self, *args, expect=0, stdin="", env=None, cwd=None):
        result = subprocess.run(
            [*GITTEAM, *args],
            cwd=cwd or self.root,
            env={**os.environ, **(env or {})},
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert expect is None or result.returncode == expect, result.stdout + result.stderr
        return result

    def json(self, *args, expect=0):
        return json.loads(self.gitteam(*args, "--json", expect=expect).stdout)
