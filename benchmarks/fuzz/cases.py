"""Runs one input through one parser, and says what went wrong."""

import random
import signal
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.fuzz.mutations import mutated
from gitteam.errors import GitteamError


@dataclass(frozen=True)
class Target:
    parse: Callable[[bytes], object]
    """It may raise GitteamError, which is how a parser refuses an input."""
    samples: Sequence[bytes]
    seconds_per_megabyte: float = 5
    """An input is slow if it takes one second of CPU more than this allows."""


class _TooSlow(BaseException):
    pass


def run_case(name: str, target: Target, seed: int, *, timed: bool) -> str | None:
    """Return a report if the input of this seed crashes the parser or, if `timed`, is slow."""
    data = input_of(name, target, seed, timed=timed)
    allowed = 1 + target.seconds_per_megabyte * len(data) / 1e6
    signal.signal(signal.SIGVTALRM, _interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, allowed if timed else 0)
        try:
            target.parse(data)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except GitteamError:
        pass
    except (Exception, _TooSlow):
        shown = repr(data) if len(data) <= 2000 else f"{data[:1000]!r} ... {data[-1000:]!r}"
        return (
            f"{name} failed on seed {seed}, with {len(data):,} bytes: {shown}\n"
            f"{traceback.format_exc(limit=-3, chain=False)[-2000:]}"
            f"Replay: python -m benchmarks.fuzz {name} --seed {seed} --cases 1"
        )
    return None


def input_of(name: str, target: Target, seed: int, *, timed: bool) -> bytes:
    return mutated(target.samples, random.Random(f"{name} {seed}"), may_grow=timed)


def _interrupt(*_: object) -> None:
    raise _TooSlow("The parser used too much CPU for an input of this size.")
