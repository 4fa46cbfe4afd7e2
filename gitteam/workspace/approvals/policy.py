"""Tells one sandbox's proxy which hosts to allow, and keeps what it used and was refused."""

from collections.abc import Iterable
from contextlib import suppress

from gitteam.config import CONFIG_FILE, Config
from gitteam.errors import GitteamError
from gitteam.sandbox.hosts.policy import Destination, HostPattern, HostPolicy
from gitteam.text import one_line
from gitteam.workspace.approvals.asking import MOST_REFUSALS, Approvals
from gitteam.workspace.approvals.record import Approved
from gitteam.workspace.approvals.refusals import host_refusal
from gitteam.workspace.base import Refusal


class SandboxHosts(HostPolicy):
    """Allows the `granted` hosts, and what the person has approved by the time of a connection."""

    def __init__(
        self, approvals: Approvals, granted: Iterable[str], *, setup: bool, any_public: bool = False
    ) -> None:
        super().__init__(granted, any_public=any_public)
        self._approvals, self._setup = approvals, setup
        self._approved = Approved()
        self._refused: set[Destination] = set()
        self.learned: set[str] = set()
        """Only `any_public` let these hosts through."""

    async def allows(self, destination: Destination) -> bool:
        if self.lists(destination):
            return True
        with suppress(GitteamError, OSError):  # The next command reports a damaged file.
            self._approved = await self._approvals.read()
        if self._approved.is_rejected(destination.entry):
            return False
        return self._approved_hosts().lists(destination) or await super().allows(destination)

    @property
    def grants_anything(self) -> bool:
        return super().grants_anything or self._approved_hosts().grants_anything

    @property
    def loopback_ports(self) -> tuple[int, ...]:
        """A sandbox asks for these once, as it starts."""
        self._approved = self._approvals.file.read()
        return tuple(sorted({*super().loopback_ports, *self._approved_hosts().loopback_ports}))

    def on_used(self, destination: Destination) -> None:
        if self.any_public and not (destination.private or self.lists(destination)):
            self.learned.add(destination.entry)

    def on_refused(self, destination: Destination) -> None:
        if len(self._refused) < MOST_REFUSALS:
            self._refused.add(destination)

    def refusal(self, destination: Destination) -> str:
        return self._describe(destination).text

    def take_refusals(self) -> list[Refusal]:
        """Return the refusals since the last call."""
        refused, self._refused = self._refused, set()
        return sorted(set(map(self._describe, refused)), key=lambda each: each.name)

    def _approved_hosts(self) -> HostPolicy:
        approved = self._approved
        entries = approved.hosts + approved.setup_hosts if self._setup else approved.hosts
        return _policy_of(approved.without_rejected(*entries))

    def _describe(self, destination: Destination) -> Refusal:
        setup_hosts = _policy_of(self._approved.setup_hosts)
        return host_refusal(
            destination.entry,
            private=destination.private,
            setup=self._setup,
            open_to_setup=not self._setup and setup_hosts.lists(destination),
        )


def granted_hosts(config: Config) -> HostPolicy:
    """Parse the config's `hosts`, or raise an error that says what is wrong with an entry."""
    for entry in config.hosts:
        if fix := _fix_for(entry):
            raise GitteamError(f"`hosts` in {CONFIG_FILE} cannot hold `{one_line(entry)}`.", fix)
    return HostPolicy(config.hosts)


def _fix_for(entry: str) -> str:
    if "/" in entry or "@" in entry:
        return 'Give only the host, as in "example.com", without a scheme, login, path or range.'
    if entry.startswith("*") and entry.count(".") < 2:
        return 'Name a domain, as in "*.example.com". `network = true` opens every host.'
    try:
        HostPattern.parse(entry)
    except ValueError:
        return 'Write one host in each entry: "example.com", "*.example.com" or "nexus.corp:8081".'
    return ""


def _policy_of(entries: Iterable[str]) -> HostPolicy:
    policy = HostPolicy()
    for entry in entries:
        with suppress(ValueError):  # An entry that was damaged grants nothing.
            policy.grant(entry)
    return policy
