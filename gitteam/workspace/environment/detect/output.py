"""Tells from a command's output whether it found fault with the code, or could not do its work."""

import re

from gitteam.text import one_line

_TEST_FAILED = re.compile(
    r"^[ \t]*(?:FAIL|--- FAIL|not ok |[✖✘✕×] )|AssertionError"  # noqa: RUF001
    r"|\b[1-9]\d* (?:tests? )?(?:failed|failing)"
    r"|\bSyntaxError|test result: FAILED|^error(?:\[E\d+\]|: could not compile)|error TS\d+",
    re.MULTILINE,
)
_SOMETHING_MISSING = re.compile(
    r"ModuleNotFoundError|Cannot find (?:module|package)|: (?:command )?not found$"
    r"|no such command|is not installed",
    re.MULTILINE,
)
# A task runner adds these, and they say only that the command inside it failed.
_EXIT_REPORT = re.compile(
    r"^make\S*: \*\*\*|ELIFECYCLE|Command failed with exit code|^npm (error|ERR!)"
)


def lacks_something(output: str) -> bool:
    """Tell whether a program, a part of one or a package is missing."""
    return bool(_SOMETHING_MISSING.search(output))


def shows_failing_tests(output: str) -> bool:
    """Tell whether tests ran and failed, and not merely for lack of a program or a package."""
    return bool(_TEST_FAILED.search(output)) and not lacks_something(output)


def last_error(output: str) -> str:
    """Pick the line that is most likely to say what went wrong."""
    lines = [line for line in output.splitlines() if line.strip() and not _EXIT_REPORT.search(line)]
    errors = [line for line in lines if re.search(r"error|fail", line, re.IGNORECASE)]
    return one_line((errors or lines or ["no output"])[-1], 200)
