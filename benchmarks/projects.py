"""Run one scripted task, with no configuration, in each of a folder's checkouts.

The teammate first submits each planted fault, which must come back, and then a harmless change,
which must land. The folder holds the checkouts and a `projects.toml` with a table for each:

    [NAME]
    file = "src/module.py"       # the source file to change
    faults = ["lint", "type"]    # the kinds of check that the project has
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from benchmarks.__main__ import isolate
from benchmarks.workload import submit, task, write
from gitteam.board.board import Board
from gitteam.demo.script import call, reviewer, ship, teammate
from gitteam.events import CIFinished, read_events
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from tests.support.model_request import RecordedRequest
from tests.support.scripted_model import ScriptedModel

# Each text is appended to the source file. No fault changes what the tests see.
EDITS = {
    ".py": {
        "lint": "\n\ndef planted( ):\n    return planted_name\n",
        "type": "\n\ndef planted(value: int) -> str:\n    return value\n",
        "good": "\n\n# A scripted change.\n",
    },
    ".js": {
        "lint": "\nfunction planted  ( ) { var unused = plantedName; debugger }\n",
        "good": "\n// A scripted change.\n",
    },
    ".ts": {
        "lint": "\nfunction planted  ( ) { var unused = 1; debugger }\n",
        "type": "\nexport const planted: string = 1;\n",
        "good": "\n// A scripted change.\n",
    },
    ".go": {
        "lint": "\nfunc planted( ) { return; println() }\n",
        "good": "\n// A scripted change.\n",
    },
    ".rs": {"lint": "\nfn planted( ){ let unused=1; }\n", "good": "\n// A scripted change.\n"},
    ".h": {"good": "\n/* A scripted change. */\n"},
    ".c": {"good": "\n/* A scripted change. */\n"},
}
# Set-up needs these to reach the package registries.
PASSED_ON = (
    "PYENV_ROOT",
    "RUSTUP_HOME",
    "SSL_CERT_FILE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
)


@dataclass(frozen=True)
class Trial:
    checkout: Path
    file: str
    faults: list[str]
    sandbox: str

    def run(self, scratch: Path, env: dict[str, str], log: Path) -> str:
        """Run gitteam in a fresh clone, and say what landed."""
        root = scratch / self.checkout.name
        subprocess.run(["git", "clone", "-q", self.checkout, root], check=True)
        paths = TeamPaths(Repo.discover(root))
        Board(paths).add(task(1))
        source, edits = root / self.file, EDITS[Path(self.file).suffix]
        versions = {kind: source.read_text() + edits[kind] for kind in (*self.faults, "good")}
        with ScriptedModel() as model, log.open("w") as output:
            model.on(reviewer(), ship(), repeat=True)
            model.on(_is_asked_to_confirm, submit(), repeat=True)
            submissions = [write(self.file, text) + submit() for text in versions.values()]
            read, give_up = (
                call("Read", file_path=self.file),
                call("GiveUp", reason="It came back."),
            )
            model.on(_is_free_to_edit, read, *submissions, give_up)
            subprocess.run(
                [sys.executable, "-m", "gitteam", "run", "--yes", "--sandbox", self.sandbox],
                cwd=root,
                env={**os.environ, **env, "ANTHROPIC_BASE_URL": model.url},
                stdout=output,
                stderr=output,
            )
            for ci_log in sorted(paths.ci_logs.glob("*.log"), key=os.path.getmtime):
                print(f"\n--- {ci_log.name}\n{ci_log.read_text()[-1500:]}", file=output)
        landed = [kind for kind, text in versions.items() if source.read_text() == text]
        runs = [each for each in read_events(paths.events)[0] if isinstance(each, CIFinished)]
        reds = [run for run in runs if run.task_id and run.outcome == "red"]
        if landed == ["good"]:
            return "landed" if len(reds) == len(self.faults) else "**a fault never reached CI**"
        return f"**the {landed[0]} fault landed**" if landed else "**nothing landed**"


def _is_asked_to_confirm(request: RecordedRequest) -> bool:
    return teammate()(request) and "just call Submit again" in str(request.body["messages"][-1])


def _is_free_to_edit(request: RecordedRequest) -> bool:
    return teammate()(request) and not _is_asked_to_confirm(request)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.projects",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="by default, all in projects.toml")
    parser.add_argument("--sandbox", action="append", help="by default, bubblewrap and kernel")
    parser.add_argument("--path", default=os.defpath, help="the PATH that gitteam gets")
    options = parser.parse_args()
    folder = options.folder.resolve()
    projects = tomllib.loads((folder / "projects.toml").read_text())
    env = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    print("| Project | Sandbox | Planted faults | Result |\n|---|---|---|---|")
    for name in options.names or projects:
        for sandbox in options.sandbox or ("bubblewrap", "kernel"):
            trial = Trial(folder / name, sandbox=sandbox, **projects[name])
            with tempfile.TemporaryDirectory(prefix="gitteam-bench-") as scratch:
                isolate(Path(scratch).resolve())
                log = folder / f"{name}.{sandbox}.log"
                result = trial.run(Path(scratch).resolve(), {**env, "PATH": options.path}, log)
            print(f"| {name} | {sandbox} | {', '.join(trial.faults)} | {result} |", flush=True)


if __name__ == "__main__":
    main()
