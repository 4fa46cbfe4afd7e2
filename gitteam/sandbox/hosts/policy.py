"""Says which hosts a sandbox may reach through its proxy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from gitteam.sandbox.hosts.addresses import is_loopback, normal_host, parse_address

WEB_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Destination:
    host: str
    """This is spelled as `normal_host` returns it."""
    port: int
    private: bool = False
    """This is true if the host is at a loopback, private or link-local address."""

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def entry(self) -> str:
        """Return the entry of a host list that grants this destination."""
        return str(self) if self.private or ":" in self.host else self.host


@dataclass(frozen=True)
class HostPattern:
    """Holds one entry of a host list: `example.com`, `*.example.com` or `nexus.corp:8081`.

    A name alone grants every port, but only at a public address. A private address needs the exact
    host with its port. An address or `localhost` alone stands for its ports 80 and 443.
    """

    host: str
    port: int | None = None
    subdomains: bool = False

    @classmethod
    def parse(cls, entry: str) -> Self:
        """Raise ValueError if `entry` is not a host with an optional port."""
        text = entry.removeprefix("*.")
        parts = urlsplit(f"//{text}")
        if parts.netloc != text or "@" in text or parts.port == 0:
            raise ValueError(f"{entry!r} is not a host with an optional port")
        return cls(normal_host(parts.hostname or ""), parts.port, subdomains=text != entry)

    @property
    def entry(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return ("*." if self.subdomains else "") + host + (f":{self.port}" if self.port else "")

    def matches(self, destination: Destination) -> bool:
        host, port = destination.host, destination.port
        if self.port not in (None, port):
            return False
        if self.subdomains:
            is_name = parse_address(host) is None
            return is_name and host.endswith(f".{self.host}") and not destination.private
        if host != self.host and not (is_loopback(host) and is_loopback(self.host)):
            return False
        if self.port or not destination.private:
            return True
        is_address = is_loopback(host) or parse_address(host) is not None
        return is_address and port in WEB_PORTS.values()


class HostPolicy:
    """Allows the listed hosts. A subclass can ask a person, keep records and word the refusal.

    The proxy consults it for every connection, so a change applies at once.
    """

    def __init__(self, entries: Iterable[str] = (), *, any_public: bool = False) -> None:
        self.patterns = [HostPattern.parse(entry) for entry in entries]
        self.any_public = any_public

    def grant(self, entry: str) -> None:
        self.patterns.append(HostPattern.parse(entry))

    def lists(self, destination: Destination) -> bool:
        return any(pattern.matches(destination) for pattern in self.patterns)

    @property
    def grants_anything(self) -> bool:
        return bool(self.patterns) or self.any_public

    @property
    def loopback_ports(self) -> tuple[int, ...]:
        """List the granted ports of `localhost`, which programs reach without asking a proxy."""
        local = (each for each in self.patterns if is_loopback(each.host) and not each.subdomains)
        return tuple(sorted({each.port for each in local if each.port}))

    async def allows(self, destination: Destination) -> bool:
        """Decide on a connection, which waits for the answer.

        A name is not looked up until it is allowed, because a lookup can carry data out. So if it
        turns out to be at a private address, this is called again, with `private` set.
        """
        return self.lists(destination) or (self.any_public and not destination.private)

    def on_used(self, destination: Destination) -> None:
        """This is called for each connection that was allowed."""

    def on_refused(self, destination: Destination) -> None:
        """This is called for each connection that was refused."""

    def refusal(self, destination: Destination) -> str:
        """Return the one line of text that the refused program gets."""
        reason = "is at a private address" if destination.private else "is not granted"
        return (
            f"gitteam refused {destination}, which {reason}. "
            f'To grant it, add hosts = ["{destination.entry}"] to .gitteam/config.toml.'
        )
