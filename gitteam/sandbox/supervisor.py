"""The first process of a sandbox: it starts commands for gitteam, and ends them when gitteam goes.

It runs alone, on the standard library, and imports little so as to start fast. Its standard input
is a socket. Each request is one byte there, which carries a channel for that request and the
descriptors that it needs. The request and its reply are one line of JSON each on the channel.
Shutting the channel of a command kills the command.
"""

import json
import os
import select
import signal
import socket
import sys
import time

_SCRATCH = ("/tmp", "/run", "/dev")
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Daemons stay descendants of this process, so they can be found and ended."""
    if sys.platform == "linux" and os.getpid() != 1:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(session: int | None = None) -> set[int]:
    """Those of this process, or only those of one session and their children."""
    children: dict[int, list[int]] = {}
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                _, parent, _, its_session = file.read().rpartition(b")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        children.setdefault(int(parent), []).append(int(name))
        if int(its_session) == session:
            found.append(int(name))
    if session is None:
        found = list(children.get(os.getpid(), ()))
    for pid in found:
        found += children.pop(pid, ())
    return set(found)


def send_signal(targets: set[int], number: int) -> None:
    for target in targets:
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.kill(target, number)
        except OSError:
            pass


def freeze(session: int | None = None) -> set[int]:
    """Look again until nothing is new: a process may fork before its signal arrives."""
    frozen: set[int] = set()
    while new := descendants(session) - frozen:
        send_signal(new, signal.SIGSTOP)
        frozen |= new
    return frozen


def _leftovers() -> object:
    """Changes when a command leaves a temporary file."""
    if os.getpid() == 1:
        return [usage.f_files - usage.f_ffree for usage in map(os.statvfs, _SCRATCH)]
    return "TMPDIR" in os.environ and os.listdir(os.environ["TMPDIR"])


def _become(argv: list[str], env: dict[str, str], stdio: list[int]) -> None:
    try:
        os.setsid()
        for number, descriptor in enumerate(stdio):
            os.dup2(descriptor, number)
        if os.isatty(0):
            import fcntl
            import termios

            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(argv[0], argv, env)
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"{argv[0]}: {getattr(error, 'strerror', error)}\n"))
    finally:
        os._exit(127)


class Supervisor:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._running: dict[socket.socket, int] = {}
        self._killed: set[socket.socket] = set()
        self._groups: set[int] = set()
        """All that there is to go by without /proc, on macOS."""
        self._frozen: set[int] = set()
        self._at_start = _leftovers()

    def serve(self) -> None:
        child_ended, notify = socket.socketpair()
        notify.setblocking(False)
        signal.set_wakeup_fd(notify.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        try:
            self._control.send(b"!")
            while True:
                watched = [self._control, child_ended, *self._running.keys() - self._killed]
                for ready in select.select(watched, [], [])[0]:
                    if ready is child_ended:
                        child_ended.recv(4096)
                        self._reap()
                    elif ready is not self._control:
                        self._kill(ready)
                    elif not self._take_request():
                        return
        finally:
            self._end_all()

    def _take_request(self) -> bool:
        _, descriptors, _, _ = socket.recv_fds(self._control, 1, 4)
        if not descriptors:
            return False
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        channel, passed = socket.socket(fileno=descriptors[0]), descriptors[1:]
        channel.setblocking(True)
        with channel.makefile("rb") as lines:
            line = lines.readline()
        match json.loads(line) if line.endswith(b"\n") else None:
            case ["spawn", argv, env]:
                self._spawn(channel, argv, env, passed)
            case ["listen", port]:
                _hand_over_listeners(channel, port)
            case ["pause"]:
                self._frozen = (freeze() | self._live_groups()) if self._reap() else set()
                send_signal(self._groups, signal.SIGSTOP)
            case ["resume"]:
                send_signal(self._frozen, signal.SIGCONT)
            case ["reset"]:
                self._end_all()
                _reply(channel, _leftovers() == self._at_start)
        for descriptor in passed:
            os.close(descriptor)
        if channel not in self._running:
            channel.close()
        return True

    def _spawn(
        self, channel: socket.socket, argv: list[str], env: dict[str, str], stdio: list[int]
    ) -> None:
        pid = os.fork()
        if pid == 0:
            _become(argv, env, stdio)
        self._running[channel] = pid
        if sys.platform != "linux":
            self._groups = {-pid, *self._live_groups()}

    def _live_groups(self) -> set[int]:
        for group in list(self._groups):
            try:
                os.kill(group, 0)
            except OSError:
                self._groups.remove(group)
        return self._groups

    def _kill(self, channel: socket.socket) -> None:
        if pid := self._running.get(channel):
            self._killed.add(channel)
            send_signal({pid}, signal.SIGSTOP)
            send_signal({pid, -pid, *freeze(pid)}, signal.SIGKILL)

    def _reap(self) -> bool:
        """Report the commands that ended. True if any process may be left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return bool(self._live_groups())
            if pid == 0:
                return True
            for channel in [each for each, its in self._running.items() if its == pid]:
                _reply(channel, os.waitstatus_to_exitcode(status))
                del self._running[channel]
                self._killed.discard(channel)
                channel.close()

    def _end_all(self) -> None:
        while self._reap():
            send_signal(freeze() | self._groups, signal.SIGKILL)
            time.sleep(0.001)


def _reply(channel: socket.socket, value: object) -> None:
    try:  # noqa: SIM105
        channel.sendall(json.dumps(value).encode() + b"\n")
    except OSError:
        pass


def _hand_over_listeners(channel: socket.socket, port: int) -> None:
    """A socket keeps the network namespace it was made in, whoever accepts on it."""
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.create_server((host, port), family=family) as listener:
                socket.send_fds(channel, [b"!"], [listener.fileno()])
        except OSError:
            continue


def main() -> None:
    adopt_orphans()
    Supervisor(socket.socket(fileno=0)).serve()


if __name__ == "__main__":
    main()
