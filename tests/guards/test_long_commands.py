"""Commands that would take very long to check if each way to read them were tried."""

import pytest

from gitteam.guards.shell import everything_run


@pytest.mark.parametrize(
    "start",
    ["find -exec " * 300, "sudo -a -b -c -d -e " * 8, "X='" + "a" * 300_000 + "' "],
    ids=["find", "sudo", "long word"],
)
def test_the_innermost_command_is_found(start):
    assert ["git", "push"] in everything_run(f"{start}git push").commands
