"""These tests only classify. They open no connection."""

import pytest

from gitteam.sandbox.hosts.addresses import is_private, normal_host, parse_address
from gitteam.sandbox.hosts.policy import Destination, HostPattern

PRIVATE = """
127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0 0.0.0.0 :: ::1 ::ffff:127.0.0.1 ::ffff:a00:1
10.0.0.1 172.31.0.1 192.168.1.1 100.64.0.1 169.254.1.1 fe80::1 fd00::1 64:ff9b::a00:1
2002:7f00:1:: ::127.0.0.1 224.0.0.1 127.0.0.1. \uff11\uff12\uff17.1
"""


@pytest.mark.parametrize("spelling", PRIVATE.split())
def test_a_private_address_is_known_in_every_spelling(spelling):
    assert is_private(parse_address(normal_host(spelling)))


@pytest.mark.parametrize(
    "address",
    ["203.0.113.9", "192.0.2.1", "198.18.0.1", "172.32.0.1", "2001:db8::1", "64:ff9b::cb00:7109"],
)
def test_the_ranges_for_documentation_and_benchmarks_count_as_public(address):
    assert not is_private(parse_address(address))


@pytest.mark.parametrize(
    ("entry", "host", "port", "private", "expected"),
    [
        ("Example.COM.", "example.com", 22, False, True),
        ("example.com", "a.example.com", 443, False, False),
        ("example.com", "example.com", 443, True, False),
        ("example.com:8081", "example.com", 8081, True, True),
        ("example.com:8081", "example.com", 8082, False, False),
        ("*.example.com", "a.b.example.com", 443, False, True),
        ("*.example.com", "example.com", 443, False, False),
        ("*.example.com", "badexample.com", 443, False, False),
        ("*.example.com:443", "a.example.com", 443, True, False),
        ("localhost:8080", "127.0.0.1", 8080, True, True),
        ("localhost", "localhost", 8080, True, False),
        ("10.0.0.5", "10.0.0.5", 443, True, True),
        ("[fd00::1]:80", "fd00::1", 80, True, True),
        ("bücher.example", "xn--bcher-kva.example", 443, False, True),
    ],
)
def test_what_an_entry_grants(entry, host, port, private, expected):
    assert HostPattern.parse(entry).matches(Destination(host, port, private)) == expected


@pytest.mark.parametrize(
    "entry", ["", "*", "a b", "https://a.test", "a.test/x", "me@a.test", "a:0", "a:x", "a.*.test"]
)
def test_what_is_no_entry(entry):
    with pytest.raises(ValueError):
        HostPattern.parse(entry)
