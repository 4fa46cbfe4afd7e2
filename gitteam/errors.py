"""Defines the errors that a user can act on, and the exit codes that scripts rely on."""

import errno
from enum import IntEnum

MACHINE_ERRNOS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM),
)
"""The disk, or the supply of open files or memory, has failed."""


class ExitCode(IntEnum):
    OK = 0
    WORK_REMAINS = 1
    BAD_USAGE = 2
    NO_VERDICT = 3
    INTERRUPTED = 130


class GitteamError(Exception):
    """Reports an expected failure: `problem` says what went wrong and `fix` what to do about it."""

    exit_code = ExitCode.BAD_USAGE
    is_machine_fault = False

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


def machine_fault_behind(error: BaseException | None) -> BaseException | None:
    """Return the fault of this machine that caused `error`, if one did. No agent can mend that."""
    if error is None or (isinstance(error, OSError) and error.errno in MACHINE_ERRNOS):
        return error
    if isinstance(error, GitteamError) and error.is_machine_fault:
        return error
    parts = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    causes = map(machine_fault_behind, (error.__cause__ or error.__context__, *parts))
    return next(filter(None, causes), None)
