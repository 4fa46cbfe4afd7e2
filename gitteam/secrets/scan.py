"""Searches content of any size for secrets and masks, holding only a piece of it at a time."""

from collections.abc import Iterable, Iterator

from gitteam.secrets.formats import LONGEST_MATCH, find_by_format
from gitteam.secrets.known import Secrets

Found = dict[str, str]
"""Maps each text that was found to a description that does not give it away."""

TOO_MANY = ""
"""Stands in for the texts when there are too many to keep."""
_MOST_FOUND = 50_000
_ROOM_FOR_AN_ENCODING = 3


def scan(secrets: Secrets, chunks: Iterable[bytes]) -> Found:
    found: Found = {}
    encoded = secrets.encoded()
    longest = max(map(len, encoded), default=0) * _ROOM_FOR_AN_ENCODING
    for window, start, end in _windows(chunks, max(longest, LONGEST_MATCH)):
        has_nul = b"\0" in window
        for data, (value, origin) in encoded.items():
            if (has_nul or b"\0" not in data) and data in window:
                found[value] = f"the value of {origin}"
        for form, origin in secrets.keys.encoded_in(window).items():
            found[form.decode()] = f"the value of {origin}, encoded"
        text = window.decode("latin-1")  # Masks and formats are ASCII, and this keeps positions.
        for mask in secrets.masks_in(text):
            found[mask] = f"the mask {mask} in place of the value of {secrets.masks[mask][1]}"
        for match in find_by_format(text):
            if start <= match.start < end:
                found.setdefault(match.text, match.kind)
        if len(found) > _MOST_FOUND:
            found = {TOO_MANY: f"more than {_MOST_FOUND:,} credentials"}
    return found


def _windows(chunks: Iterable[bytes], overlap: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield overlapping pieces, each with the range in which a match sees all of its context."""
    window, start = b"", 0
    for chunk in chunks:
        if len(window) > 2 * overlap:
            yield window, start, len(window) - overlap
            window, start = window[-overlap - 1 :], 1
        window += chunk
    yield window, start, len(window)
