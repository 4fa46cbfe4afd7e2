"""One line of the table that the benchmarks print."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None
    """This is None if there is no target, or if the figure could not be measured here."""
