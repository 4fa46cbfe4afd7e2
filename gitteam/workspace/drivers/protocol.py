"""Answers git's long-running filter protocol, which gitattributes(5) describes."""

import os
from collections.abc import Collection, Iterable, Iterator
from typing import IO

_HEADER_BYTES = 4
_MAX_DATA_BYTES = 65516


class FilterServer:
    def __init__(self, from_git: IO[bytes], to_git: IO[bytes]) -> None:
        self._from_git, self._to_git = from_git, to_git

    def greet(self, stages: Collection[str]) -> None:
        self._read_fields()
        self._send([b"git-filter-server\n", b"version=2\n"])
        self._read_fields()
        self._send([f"capability={stage}\n".encode() for stage in stages])

    def next_request(self, content: IO[bytes]) -> tuple[str, str] | None:
        """Write a file to `content`, and return the stage and its path. None means git is done."""
        fields = self._read_fields()
        if not fields:
            return None
        content.writelines(self._read_packets())
        content.seek(0)
        return fields["command"], fields["pathname"]

    def answer(self, content: IO[bytes]) -> None:
        content.seek(0)
        self._send([b"status=success\n"])
        self._send(iter(lambda: content.read(_MAX_DATA_BYTES), b""))
        self._send([])

    def _read_fields(self) -> dict[str, str]:
        lines = (os.fsdecode(packet).removesuffix("\n") for packet in self._read_packets())
        return dict(line.partition("=")[::2] for line in lines)

    def _read_packets(self) -> Iterator[bytes]:
        """Yield the data of each packet up to the next empty one, or to the end of the input."""
        while size := int(self._from_git.read(_HEADER_BYTES) or b"0", 16):
            yield self._from_git.read(size - _HEADER_BYTES)

    def _send(self, packets: Iterable[bytes]) -> None:
        for data in packets:
            self._to_git.write(b"%04x%s" % (len(data) + _HEADER_BYTES, data))
        self._to_git.write(b"0000")
        self._to_git.flush()
