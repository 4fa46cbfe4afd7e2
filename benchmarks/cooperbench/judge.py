"""Runs a feature's own tests on a commit, in a sandbox, since a model may have written the code."""

import json
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.cooperbench.dataset import Feature
from gitteam.errors import GitteamError

GITTEAM = (sys.executable, "-m", "gitteam")
_IDENTITY = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid")
_TEST_SECONDS = 3600
# Some of the set's scripts take a repository for disposable only in a folder of this name.
_COPY = "~/agent_workspace/project"
_ENTER_COPY = f"rm -rf {_COPY} && git clone -q . {_COPY} && cd {_COPY}"


def git(folder: Path, *arguments: str | Path) -> str:
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise GitteamError(f"git failed in {folder}: {done.stderr.strip()}")
    return done.stdout


def check_out(folder: Path, source: str | Path, commit: str) -> None:
    """Fetch only that commit, as the project's later history holds a solution."""
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "fetch", "-q", "--no-tags", "--depth=1", source, commit)
    git(folder, "reset", "-q", "--hard", commit)


@dataclass
class Judge:
    folder: Path
    """A checkout of `base` that only the judge uses."""
    base: str
    _checked: set[Feature] = field(default_factory=set)

    def check(self, feature: Feature) -> None:
        """Raise unless, on this machine, the tests tell the reference solution from none."""
        if feature in self._checked:
            return
        git(self.folder, "reset", "-q", "--hard", self.base)
        if self._run_tests(feature):
            raise GitteamError(f"The tests of {feature.name} pass without the feature.")
        git(self.folder, "apply", "--index", "--ignore-whitespace", feature.patch)
        if not self._run_tests(feature):
            raise GitteamError(
                f"The tests of {feature.name} fail on its reference patch. See {self._log}"
            )
        self._checked.add(feature)

    def passes(self, feature: Feature, result: Path) -> bool:
        """Judge the main branch of the repository `result`."""
        git(self.folder, "fetch", "-q", result, "main")
        git(self.folder, "reset", "-q", "--hard", "FETCH_HEAD")
        return self._run_tests(feature)

    @property
    def _log(self) -> Path:
        return self.folder.with_suffix(".log")

    def _run_tests(self, feature: Feature) -> bool:
        self._restore_test_files(feature)
        unsigned = ("--no-gpg-sign", "--no-verify", "--allow-empty")
        git(self.folder, *_IDENTITY, "commit", "-qm", "To be judged", *unsigned)
        task = feature.folder.parent
        # The set's script installs what the tests need.
        settings = f'setup = ""\nnetwork = true\nread = [{json.dumps(str(task))}]\n'
        (self.folder / ".gitteam").mkdir(exist_ok=True)
        (self.folder / ".gitteam/config.toml").write_text(settings)
        script = shlex.join(["bash", str(task / "run_tests.sh"), ".", str(feature.tests_patch)])
        with self._log.open("w") as log:
            try:
                done = subprocess.run(
                    [*GITTEAM, "shell", "-c", f"{_ENTER_COPY} && {script}"],
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    timeout=_TEST_SECONDS,
                )
            except subprocess.TimeoutExpired:
                return False
        return done.returncode == 0

    def _restore_test_files(self, feature: Feature) -> None:
        """Undo edits to the files that the set's tests are patched into."""
        listed = git(self.folder, "apply", "--numstat", "-z", feature.tests_patch)
        patched = {entry.split("\t")[-1] for entry in listed.split("\0") if entry}
        changed = git(
            self.folder, "diff", "--cached", "--name-only", "--no-renames", "-z", self.base
        )
        if both := patched.intersection(changed.split("\0")):
            git(
                self.folder, "restore", "--source", self.base, "--staged", "--worktree", "--", *both
            )
