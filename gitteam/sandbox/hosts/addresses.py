"""Gives each host one spelling, and tells private addresses from public ones."""

import ipaddress
import re
import socket
from contextlib import suppress

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# Python's `is_private` would add the ranges for documentation and benchmarks. Package caches and
# VPNs give those to public hosts.
_PRIVATE_RANGES = tuple(
    ipaddress.ip_network(each)
    for each in (
        *("0.0.0.0/8", "127.0.0.0/8", "::/96"),  # Unspecified and loopback
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),
        *("fc00::/7", "fec0::/10", "64:ff9b:1::/48"),
        *("169.254.0.0/16", "fe80::/10"),  # Link-local
        *("192.0.0.0/24", "168.63.129.16/32"),  # Some clouds serve metadata here.
        *("224.0.0.0/4", "255.255.255.255/32", "ff00::/8"),  # Multicast and broadcast
    )
)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_LONGEST_NAME = 253


def parse_address(host: str) -> Address | None:
    """Return the address that `host` spells, also as `127.1` or `0x7f000001`. A name gives None."""
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return getattr(address, "ipv4_mapped", None) or address
    if _NAME.fullmatch(host):
        with suppress(OSError):
            return ipaddress.IPv4Address(socket.inet_aton(host))
    return None


def normal_host(text: str) -> str:
    """Return the usual spelling of a name or address. Raise ValueError if it is neither."""
    host = text.lower().removesuffix(".")
    name = host.encode("idna").decode()
    if "%" not in name and (address := parse_address(name)):
        return str(address)
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise ValueError(f"{text!r} is not a host name or address")
    return name


def is_loopback(host: str) -> bool:
    """Return whether `host` is one of the spellings that reach a server on `localhost`."""
    return host in ("localhost", "127.0.0.1", "::1", "0.0.0.0") or host.endswith(".localhost")


def is_private(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        # A gateway takes these addresses to the IPv4 address that they hold.
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return any(address in each for each in _PRIVATE_RANGES)
