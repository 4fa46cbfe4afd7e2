"""Runs as a sandbox's first process. It starts gitteam's commands and kills them if gitteam exits.

It is a script that imports only a little of the standard library, so that it starts fast. Its
standard input is a socket. For each request, gitteam sends one byte there with descriptors
attached: a new socket (the channel), then any that the request needs. The request and its reply are
one line of JSON each on the channel. Shutting down a command's channel kills the command.
"""

import json
import os
import resource
import select
import signal
import socket
import sys
import time

_TEMP_MOUNTS = ("/tmp", "/run", "/dev")
_PR_SET_CHILD_SUBREAPER = 36
_MOST_PIDS = 100_000
_CONNECT_SECONDS = 2


def become_subreaper() -> None:
    """Become the parent of orphaned processes, so that daemons can be found and killed."""
    if sys.platform == "linux" and os.getpid() != 1:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(session: int | None = None) -> set[int]:
    """Return the ids of this process's descendants, or of a session's processes and theirs."""
    if sys.platform != "linux":
        return _in_this_seatbelt(session)
    children: dict[int, list[int]] = {}
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                _, parent, _, session_id = file.read().rpartition(b")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        children.setdefault(int(parent), []).append(int(name))
        if int(session_id) == session:
            found.append(int(name))
    if session is None:
        found = list(children.get(os.getpid(), ()))
    for pid in found:  # The list grows during the loop, until it holds the whole tree.
        found += children.pop(pid, ())
    return set(found)


def _in_this_seatbelt(session: int | None) -> set[int]:
    """macOS loses track of orphans. But Seatbelt lets a signal reach only this sandbox."""
    if "--seatbelt" not in sys.argv or _can_signal(os.getppid()):
        return set()
    import ctypes

    pids = (ctypes.c_int * _MOST_PIDS)()
    count = ctypes.CDLL(None).proc_listallpids(pids, ctypes.sizeof(pids))
    others = {pid for pid in pids[:count] if pid > 1} - {os.getpid()}
    return {pid for pid in others if _can_signal(pid, session)}


def _can_signal(pid: int, session: int | None = None) -> bool:
    try:
        os.kill(pid, 0)
        return os.getsid(pid) == session or session is None  # This fails for a zombie.
    except OSError:
        return False


def send_signal(targets: set[int], number: int) -> None:
    for target in targets:
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.kill(target, number)
        except OSError:
            pass


def stop_descendants(session: int | None = None) -> set[int]:
    """Send SIGSTOP to all descendants, and return their ids."""
    stopped: set[int] = set()
    # A process may fork before its signal arrives, so repeat until no new one appears.
    while new := descendants(session) - stopped:
        send_signal(new, signal.SIGSTOP)
        stopped |= new
    return stopped


def _temp_file_state(folders: list[str]) -> object:
    """Return a value that changes when a command leaves a temporary file behind."""
    if os.getpid() == 1:
        return [usage.f_files - usage.f_ffree for usage in map(os.statvfs, _TEMP_MOUNTS)]
    return [os.listdir(folder) for folder in folders]


def _exec(argv: list[str], env: dict[str, str], stdio: list[int]) -> None:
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
    def __init__(self, control: socket.socket, temp_folders: list[str]) -> None:
        self._control = control
        self._running: dict[socket.socket, int] = {}
        self._killed: set[socket.socket] = set()
        self._groups: set[int] = set()
        """On macOS, commands are also tracked by process group. The ids are negated."""
        self._stopped: set[int] = set()
        self._temp_folders = temp_folders
        self._clean_state = _temp_file_state(temp_folders)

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
                    elif not self._handle_request():
                        return
        finally:
            self._kill_all()

    def _handle_request(self) -> bool:
        """Handle one request. Return False if gitteam has closed the control socket."""
        _, descriptors, _, _ = socket.recv_fds(self._control, 1, 4)
        if not descriptors:
            return False
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        channel, stdio = socket.socket(fileno=descriptors[0]), descriptors[1:]
        channel.setblocking(True)
        with channel.makefile("rb") as lines:
            line = lines.readline()
        match json.loads(line) if line.endswith(b"\n") else None:
            case ["spawn", argv, env]:
                self._spawn(channel, argv, env, stdio)
            case ["listen", port]:
                _send_listeners(channel, port)
            case ["connect", address, port]:
                _send_connection(channel, address, port)
            case ["limit", limits]:
                _lower_limits(limits)
                _reply(channel, os.getpid())
            case ["is_busy"]:
                _reply(channel, self._reap())
            case ["pause"]:
                self._stopped = (
                    (stop_descendants() | self._live_groups()) if self._reap() else set()
                )
                send_signal(self._groups, signal.SIGSTOP)
            case ["resume"]:
                send_signal(self._stopped, signal.SIGCONT)
            case ["reset"]:
                self._kill_all()
                _reply(channel, _temp_file_state(self._temp_folders) == self._clean_state)
        for descriptor in stdio:
            os.close(descriptor)
        if channel not in self._running:
            channel.close()
        return True

    def _spawn(
        self, channel: socket.socket, argv: list[str], env: dict[str, str], stdio: list[int]
    ) -> None:
        pid = os.fork()
        if pid == 0:
            _exec(argv, env, stdio)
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
            send_signal({pid, -pid, *stop_descendants(pid)}, signal.SIGKILL)

    def _reap(self) -> bool:
        """Send the exit codes of finished commands. Return whether any process may be left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return sys.platform != "linux" and bool(self._live_groups() or descendants())
            if pid == 0:
                return True
            for channel in [each for each in self._running if self._running[each] == pid]:
                _reply(channel, os.waitstatus_to_exitcode(status))
                del self._running[channel]
                self._killed.discard(channel)
                channel.close()

    def _kill_all(self) -> None:
        while self._reap():
            send_signal(stop_descendants() | self._groups, signal.SIGKILL)
            time.sleep(0.001)


def _reply(channel: socket.socket, value: object) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        channel.sendall(json.dumps(value).encode() + b"\n")
    except OSError:
        pass


def _lower_limits(limits: dict[str, int]) -> None:
    for name, limit in limits.items():
        kind = getattr(resource, name)
        soft, hard = (min(old, limit) if old >= 0 else limit for old in resource.getrlimit(kind))
        resource.setrlimit(kind, (soft, hard))


def _send_listeners(channel: socket.socket, port: int) -> None:
    """Listen on `port` and pass the sockets to gitteam. They stay in this network namespace."""
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.create_server((host, port), family=family) as listener:
                socket.send_fds(channel, [b"!"], [listener.fileno()])
        except OSError:
            continue


def _send_connection(channel: socket.socket, address: str, port: int) -> None:
    """Connect under the sandbox's rules, and pass the socket to gitteam."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as connection:
            connection.settimeout(_CONNECT_SECONDS)
            connection.connect((address, port))
            socket.send_fds(channel, [b"!"], [connection.fileno()])
    except OSError:
        pass


def main(temp_folders: list[str]) -> None:
    """Serve gitteam. `temp_folders` names the sandbox's private folders, besides $TMPDIR."""
    become_subreaper()
    if "TMPDIR" in os.environ:
        temp_folders = [*temp_folders, os.environ["TMPDIR"]]
    Supervisor(socket.socket(fileno=0), temp_folders).serve()


if __name__ == "__main__":
    main([])
