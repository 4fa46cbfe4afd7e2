"""Reads what git prints a piece at a time, so that a large file never has to fit in memory."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from gitteam.errors import Damaged
from gitteam.git.command import Git, GitFailed
from gitteam.git.process import start

CHUNK_BYTES = 1 << 20

BlobReader = Callable[[str], Iterator[bytes]]
"""Yields the content of a blob in chunks. Read each blob to its end before asking for the next."""


@contextmanager
def streamed(git: Git, *args: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Run git, and yield its input and output. The block has to read all of the output."""
    with start(git, *args) as process:
        assert process.stdin and process.stdout and process.stderr
        with suppress(BrokenPipeError), process.stdin:  # git has died, and says why below.
            yield process.stdin, process.stdout
        stderr = process.stderr.read()
        if process.wait() != 0:
            raise GitFailed(args[0], os.fsdecode(stderr).strip())


@contextmanager
def blob_reader(git: Git) -> Iterator[BlobReader]:
    """Read any number of blobs through one process."""
    with streamed(git, "cat-file", "--batch=%(objectsize)") as (requests, answers):

        def chunks(blob: str) -> Iterator[bytes]:
            requests.write(f"{blob}\n".encode())
            requests.flush()
            size = answers.readline().strip()
            remaining = int(size) if size.isdigit() else -1
            while remaining > 0 and (chunk := answers.read(min(remaining, CHUNK_BYTES))):
                remaining -= len(chunk)
                yield chunk
            if remaining:
                raise Damaged(f"git cannot read the object {blob}.")
            answers.readline()

        yield chunks
