"""Rules of the design that import-linter cannot express."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "gitteam"


def files_matching(pattern):
    paths = (path for path in SOURCE.rglob("*.py") if re.search(pattern, path.read_text()))
    return {path.relative_to(SOURCE).as_posix() for path in paths}


def test_only_the_lifecycle_changes_a_task():
    writers = files_matching(r"(board|Board\(.*\))\.(add|apply|apply_all|approve|repair)\b")

    assert writers and all(path.startswith("team/lifecycle/") for path in writers), writers


def test_one_module_counts_rounds_and_reads_their_cap():
    assert files_matching(r"\.max_rounds\b") == {"team/lifecycle/rounds.py"}
    assert files_matching(r"\.rounds\s*[-+<>]") == {"team/lifecycle/rounds.py"}
