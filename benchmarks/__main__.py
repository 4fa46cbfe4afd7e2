"""Measure gitteam with a scripted model, and print a Markdown table."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.figure import Figure

ROWS = (
    "train",
    "batches",
    "big_team",
    "conflicts",
    "real_conflicts",
    "overhead",
    "durability",
    "worktree_reuse",
    "large_repository",
    "growth",
    "board_commands",
    "memory",
    "large_files",
    "requests",
    "spending",
    "cluster",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    rows = parser.parse_args().rows or ROWS
    if unknown := set(rows) - set(ROWS):
        parser.error(f"unknown row {min(unknown)}; the rows are: {', '.join(ROWS)}")
    print(f"{describe_machine()}\n\n| What | Measured | Target | Met |\n|---|---|---|---|")
    for row in rows:
        with tempfile.TemporaryDirectory(prefix="gitteam-bench-") as folder:
            scratch = Path(folder).resolve()
            isolate(scratch)
            for figure in import_module(f"benchmarks.{row}").measure(scratch):
                print(table_row(figure), flush=True)


def table_row(figure: Figure) -> str:
    met = ""
    if figure.met is not None:
        met = "yes" if figure.met else "**no**"
    return f"| {figure.what} | {figure.measured} | {figure.target} | {met} |"


def describe_machine() -> str:
    git = subprocess.check_output(["git", "version"], text=True).split()[2]
    return (
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, "
        f"load {os.getloadavg()[0]:.1f} before, Python {platform.python_version()}, git {git}."
    )


def isolate(scratch: Path) -> None:
    """Replace the environment, so that no benchmark sees the user's settings or a real model."""
    kept = {k: v for k, v in os.environ.items() if k == "PATH" or k.startswith("GITTEAM_BENCH_")}
    home = scratch / "home"
    home.mkdir()
    (home / ".gitconfig").write_text(
        "[user]\nname = Benchmark\nemail = bench@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    os.environ.clear()
    os.environ.update(
        kept,
        PATH=os.pathsep.join(
            dict.fromkeys([str(Path(sys.executable).parent), *kept["PATH"].split(os.pathsep)])
        ),
        HOME=str(home),
        LANG="C.UTF-8",
        GIT_CONFIG_NOSYSTEM="1",
        GITTEAM_HOME=str(scratch / "data"),
        ANTHROPIC_API_KEY="dummy-key-for-benchmarks",
        ANTHROPIC_BASE_URL="http://127.0.0.1:9",
    )


if __name__ == "__main__":
    main()
