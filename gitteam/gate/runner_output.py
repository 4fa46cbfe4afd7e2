"""Tells from a test runner's output whether it ran any test. A skipped test has not run."""

import re

from gitteam.text import printable

# Each pattern matches at the start of a line. Where it has groups, the first is the number of
# tests and the others are how many of those were skipped.
_SUMMARIES = (
    r"(?:=+ )?(?:\d+ \w+, ){0,6}?(\d+) (?:passed|failed|xfailed|xpassed)\b",  # pytest, Playwright
    r"[sxX]*+\.[.sxX]*+ +\[ *\d+%\]$",  # pytest -qq
    r"Ran (\d+) tests? in .*\n\n\w+(?: \(.*?skipped=(\d+))?",  # unittest
    r"(?:#|\u2139) pass +(\d+)$",  # node --test, tape
    r"# \{ total: \d+, pass: (\d+)",  # node-tap
    r"ok \d+\b(?!.*# (?i:skip))",  # other TAP, bats
    r"Tests:? +(?:\d+ \w+(?:,| \|) ){0,4}(\d+) passed",  # Jest, Vitest
    r"(\d+) (?:passing|pass$|tests? passed)",  # Mocha, Bun, AVA
    r"ok \| (\d+) passed",  # Deno
    r"ok +\t\S+\t(?!.*\[no tests to run\])|--- PASS: ",  # Go
    r"test result: \w+\. (\d+) passed",  # Cargo
    r"Summary \[.*\] (\d+) tests? run",  # nextest
    r"(\d+) (?:examples?|specs?|tests?|runs), \d+ \w+(?:.*?(\d+) (?:pending|skip))?",  # RSpec
    r"(?:\[\w+\] )?Tests run: (\d+),.*?Skipped: (\d+)",  # Maven
    r"OK \((\d+) tests?\b",  # PHPUnit, JUnit
    r"\d+% tests passed, .* out of (\d+)",  # CTest
    r"Passed! +- Failed: +\d+, Passed: +(\d+)",  # dotnet
    r"Files=\d+, Tests=(\d+)",  # prove
)
_NONE_RAN = (
    r"(?:=+ )?(?:no tests ran|\d+ (?:skipped|deselected|tests? collected)\b.* in \d)",  # pytest
    r"No tests? (?:files |were )?(?:found|executed|to run)|\[INFO\] (?:No tests to|Tests are skip)",
    r"Tests:? +(?:\d+ (?:skipped|todo|total)|no tests)",  # Jest, Vitest
    r".*\[no (?:test files|tests to run)\]$",  # Go
)
# Monorepo tools such as pnpm and turbo put the package and the script before each line.
_LINE_START = r"^(?:[\w@./-]++[ :][a-z][\w:-]*: )? *+"
_MAX_LINE = 400


def ran_tests(output: str) -> bool | None:
    """Return None if the output holds the summary of no test runner that gitteam knows."""
    text = "\n".join(printable(line[:_MAX_LINE]).rstrip() for line in output.splitlines())
    counts = [_count(found) for pattern in _SUMMARIES for found in _find(pattern, text)]
    if any(count > 0 for count in counts):
        return True
    return False if counts or any(_find(pattern, text) for pattern in _NONE_RAN) else None


def _find(pattern: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(f"{_LINE_START}(?:{pattern})", text, re.MULTILINE))


def _count(summary: re.Match[str]) -> int:
    total, *skipped = summary.groups("0") or ("1",)
    return int(total) - sum(map(int, skipped))
