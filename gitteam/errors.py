"""Defines the errors that a user can act on, and the exit codes that scripts rely on."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    WORK_REMAINS = 1
    BAD_USAGE = 2
    NO_VERDICT = 3
    INTERRUPTED = 130


class GitteamError(Exception):
    """Reports an expected failure: `problem` says what went wrong and `fix` what to do about it."""

    exit_code = ExitCode.BAD_USAGE

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}\n{self.fix}" if self.fix else self.problem


class Refused(GitteamError):
    """The request was well formed, but the present state does not allow it."""

    exit_code = ExitCode.WORK_REMAINS


class Damaged(GitteamError):
    """A stored file or git object cannot be read, or is gone although it should be there."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(problem, fix or "`gitteam doctor --repair` restores what it can.")
