"""Shortening text for display."""

from gitteam.text import headline


def test_a_spec_is_named_by_its_heading():
    assert headline("\r\n# Pausing jobs\r\n\r\n## Why\r\n") == "Pausing jobs"
    assert headline("#12 is slow") == "#12 is slow"
