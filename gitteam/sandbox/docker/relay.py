"""Carries connections out of a container whose engine runs in a virtual machine, as on a Mac.

No socket can be passed from there. So the image's Perl or BusyBox listens, and leads each
connection to a pair of named pipes. gitteam reaches those with further commands in the container.
"""

import asyncio
import struct
from collections.abc import Sequence
from contextlib import suppress

import anyio
from anyio.abc import ByteStream, UNIXSocketStream
from anyio.streams.buffered import BufferedByteReceiveStream, BufferedByteStream
from anyio.streams.stapled import StapledByteStream

from gitteam.sandbox.docker.engine import ENGINE_ERRORS, Container
from gitteam.sandbox.hosts.addresses import Address
from gitteam.sandbox.network.gateway import MOST_CONNECTIONS, Gateway
from gitteam.sandbox.network.streams import STREAM_ERRORS

_PERL_SERVER = """
use IO::Socket::INET; $SIG{CHLD} = "IGNORE"; my ($port, @program) = @ARGV;
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 128) or die;
while (1) {
    my $client = $server->accept or next;
    next if fork // 1;
    $SIG{CHLD} = "DEFAULT"; open STDIN, "<&", $client; open STDOUT, ">&", $client; exec @program;
}
"""
# This has the connection as its input and output. It reports the port and its own process id.
# BusyBox's `cat` would lock the pipe while it waits for the socket, so `dd` copies.
_ON_CONNECTION = """
pipe=/run/gitteam.$$; mkfifo $pipe.in $pipe.out || exit; echo "$1 $$" >&2
exec 3<&0 2>/dev/null; dd bs=64k <&3 >$pipe.out & dd bs=64k <$pipe.in
kill $!; rm -f $pipe.in $pipe.out
"""
_LISTEN = """
perl_server=$1 on_connection=$2; shift 2
command -v dd && command -v grep && command -v mkfifo || exit
for port; do
    if command -v perl >/dev/null; then
        perl -e "$perl_server" $port sh -c "$on_connection" sh $port &
    else
        busybox nc -ll -p $port -e sh -c "$on_connection" sh $port &
    fi
    until grep -q "$(printf ':%04X 0*:0000 0A' $port)" /proc/net/tcp*; do kill -0 $! || exit; done
done
echo listening; wait
"""
# Each direction has its own command, so that one can end before the other.
_WRITE, _READ = "exec cat >/run/gitteam.$1.in", "exec cat </run/gitteam.$1.out"
# This prints an empty line once it has connected, and then copies in both directions.
_CONNECT = """
exec 2>/dev/null 4<&0 5>&1; copy='echo >&5; dd bs=64k <&4 4<&- 5>&- & exec dd bs=64k >&5'
command -v bash >/dev/null || exec busybox nc $1 $2 -e sh -c "$copy"
exec bash -c "exec <>/dev/tcp/$1/$2 >&0 || exit; $copy"
"""
_LONGEST_LINE = 1000


class _CommandStream(ByteStream):
    """Writes to a command's input and reads its output, which the engine sends in frames."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream = stream
        self._frames = BufferedByteReceiveStream(stream)

    async def receive(self, max_bytes: int = 1 << 16) -> bytes:
        try:
            _, size = struct.unpack("!II", await self._frames.receive_exactly(8))
            return await self._frames.receive_exactly(size)
        except anyio.IncompleteRead:
            raise anyio.EndOfStream from None

    async def send(self, item: bytes) -> None:
        await self._stream.send(item)

    async def send_eof(self) -> None:
        await self._stream.send_eof()

    async def aclose(self) -> None:
        await self._stream.aclose()


class Relay:
    def __init__(self, container: Container, gateway: Gateway) -> None:
        self._container, self._gateway = container, gateway
        self._free = asyncio.Semaphore(MOST_CONNECTIONS)

    async def start(self, ports: Sequence[int]) -> bool:
        """Return False if the image has no program that can listen."""
        stream = await _run(
            self._container, _LISTEN, _PERL_SERVER, _ON_CONNECTION, *map(str, ports)
        )
        lines = BufferedByteReceiveStream(stream)
        try:
            while await lines.receive_until(b"\n", _LONGEST_LINE) != b"listening":
                pass
        except (anyio.IncompleteRead, anyio.DelimiterNotFound):
            await stream.aclose()
            return False
        self._gateway.run(self._accept(lines, ports))
        return True

    async def _accept(self, lines: BufferedByteReceiveStream, ports: Sequence[int]) -> None:
        """Any command in the container can write these lines, so each is checked."""
        granted = {b"%d" % port: port for port in ports}
        async with lines:
            with suppress(*STREAM_ERRORS, anyio.IncompleteRead, anyio.DelimiterNotFound):
                while True:
                    port, _, pid = (await lines.receive_until(b"\n", _LONGEST_LINE)).partition(b" ")
                    if port in granted and pid.isdigit():
                        await self._free.acquire()
                        self._gateway.run(self._carry(granted[port], pid.decode()))

    async def _carry(self, port: int, pid: str) -> None:
        try:
            with suppress(*STREAM_ERRORS, *ENGINE_ERRORS):
                async with (
                    await _run(self._container, _WRITE, pid) as writer,
                    await _run(self._container, _READ, pid) as reader,
                ):
                    await self._gateway.carry(StapledByteStream(writer, reader), port)
        finally:
            self._free.release()


async def connect_inside(container: Container, address: Address, port: int) -> ByteStream | None:
    """Connect to a server in the container, on any engine. The image needs bash or BusyBox."""
    try:
        stream = BufferedByteStream(await _run(container, _CONNECT, str(address), str(port)))
    except ENGINE_ERRORS:
        return None
    with suppress(*STREAM_ERRORS, anyio.IncompleteRead):
        if await stream.receive_exactly(1) == b"\n":
            return stream
    await stream.aclose()
    return None


async def _run(container: Container, script: str, *args: str) -> ByteStream:
    _, attached = await asyncio.to_thread(container.execute, script, *args)
    return _CommandStream(await UNIXSocketStream.from_socket(attached))
