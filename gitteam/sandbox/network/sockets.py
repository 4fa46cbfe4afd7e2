"""Finds the sockets that listen on a port, on Linux."""

import os
from collections.abc import Iterator

_TCP_LISTEN = "0A"


def listening_sockets(port: int) -> Iterator[int]:
    """Yield the inodes of the TCP sockets that listen on `port`."""
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:
            next(rows)
            for row in map(str.split, rows):
                if row[3] != _TCP_LISTEN:
                    break  # The kernel lists listening sockets first.
                if row[1].endswith(f":{port:04X}"):
                    yield int(row[9])
