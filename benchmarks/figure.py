"""One line of the table that the benchmarks print."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    reach: str = ""
    met: bool | None = None
    """None where there is no reach, or the figure could not be measured here."""
