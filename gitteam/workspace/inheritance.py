"""Decides whether a workspace may have what earlier commands left in its slot. All calls block.

Those commands could write the home, set-up's output and the build caches, and so could decide
what later commands do. A slot therefore records whose commands it has run.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from gitteam.git.history import is_in_history
from gitteam.workspace.base import Lease
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.slots import Slot

_AGENTS = "agents "


@contextmanager
def handing_over(host: Host, slot: Slot, lease: Lease) -> Iterator[None]:
    """Have the block, which checks out the lease's files, wipe the slot first if it must."""
    earlier, user = slot.state.used_by, _user_of(lease)
    if lease.branch and slot.state.head:
        # Resumed work stays. If its grants have changed, the slot passes to nobody.
        user = user if user == earlier else ""
    elif _has_been_used(slot) and not _may_inherit(host, user, earlier):
        slot.update(spoiled=True)
    yield
    slot.update(used_by=user)


def _user_of(lease: Lease) -> str:
    """Name agents by their grants. Where no agent works, only the commit's code runs."""
    if lease.branch or lease.purpose == "task":
        return _AGENTS + hashlib.sha256(repr(lease.grants).encode()).hexdigest()[:16]
    return lease.commit


def _has_been_used(slot: Slot) -> bool:
    return slot.tree.exists() and not slot.state.untouched_at


def _may_inherit(host: Host, user: str, earlier: str) -> bool:
    if user == earlier:
        return True
    if not earlier or earlier.startswith(_AGENTS) or user.startswith(_AGENTS):
        return False
    return is_in_history(host.repo.git, earlier, user, f"refs/heads/{host.target or ''}")
