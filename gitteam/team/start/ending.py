"""Records how a run ended, with the exit code that its process then has."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gitteam.errors import ExitCode, GitteamError, Refused
from gitteam.events import EventLog, RunFinished
from gitteam.model.budget import Budget
from gitteam.text import one_line


@dataclass
class RunEnd:
    budget: Budget | None = None
    """Set this when the run starts. A run that fails its preflight has no end to record."""
    exit_code: ExitCode = ExitCode.OK
    reason: str = ""


@contextmanager
def recording_end(events: EventLog) -> Iterator[RunEnd]:
    """Emit RunFinished after the block. Close everything inside it, since closing can fail too."""
    end, crashed = RunEnd(), False
    try:
        with _raising_cause_of_cancellation():
            yield end
    except (GitteamError, OSError) as error:
        if not end.budget:
            raise
        # The first failure is usually the cause of this one, so it is not dropped.
        reasons = dict.fromkeys(filter(None, [end.reason, str(error)]))
        end.exit_code, end.reason = ExitCode.WORK_REMAINS, "\n".join(reasons)
        raise Refused(end.reason) from error
    except Exception as error:
        crashed = True
        # Python exits with 1 after it has printed the traceback.
        end.exit_code = ExitCode.WORK_REMAINS
        end.reason = f"gitteam crashed: {type(error).__name__}: {one_line(str(error), 400)}"
        if not end.budget:
            events.warn(end.reason)
        raise
    except BaseException:
        end.exit_code = ExitCode.INTERRUPTED
        end.reason = "It was interrupted; the same command carries on."
        raise
    finally:
        if end.budget:
            events.emit(
                RunFinished(
                    exit_code=end.exit_code,
                    cost_usd=end.budget.spent_usd,
                    unpriced_tokens=end.budget.unpriced_tokens,
                    reason=end.reason,
                    crashed=crashed,
                )
            )


@contextmanager
def _raising_cause_of_cancellation() -> Iterator[None]:
    """A run that is cancelled with an error as the message has failed, and is not interrupted."""
    try:
        yield
    except asyncio.CancelledError as cancelled:
        if cancelled.args and isinstance(cancelled.args[0], Exception):
            raise cancelled.args[0] from None
        raise
