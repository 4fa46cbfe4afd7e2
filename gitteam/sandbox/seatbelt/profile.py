"""Writes the Seatbelt profile of one sandbox. It needs no Mac, so tests on Linux can check it.

nono's profile is not used: it lets commands look up any host name, ask any system service to act
for them, and read the environment of the user's other processes.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gitteam.sandbox.base import Spec

_ALWAYS = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))

; The default would let a command read the environment of other processes.
(deny process-info*)
(allow process-info* (target self) (target same-sandbox))
(allow process-info-listpids)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.") (sysctl-name-prefix "vm.")
  (sysctl-name-prefix "sysctl.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.ipc.")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname")
  (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.version") (sysctl-name "security.mac.lockdown_mode_state"))
; The JVM asks for the processor's type this way.
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow system-info system-fsctl mach-host*)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))

; Python's multiprocessing and PostgreSQL need these.
(allow ipc-posix-sem* ipc-posix-shm* ipc-sysv*)

; Without com.apple.bsd.dirhelper, programs take $TMPDIR for the user's temporary folder.
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger") (global-name "com.apple.logd")
  (global-name "com.apple.FSEvents") (global-name "com.apple.PowerManagement.control"))

; Following a link, such as /etc, /var or /var/select/developer_dir, counts as reading metadata.
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow pseudo-tty)
(allow file-read* file-write*
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow system-socket (socket-domain AF_UNIX) (socket-domain AF_ROUTE))
"""
# Go, pip and Cargo have the system check a server's certificate.
_CERTIFICATES = '(allow mach-lookup (global-name "com.apple.trustd.agent"))'
_WHOLE_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.dnssd.service") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""
_LOOPBACK = """\
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote tcp "localhost:*"))"""
# All of the user's files appear a second time in this part of /System.
_DATA_VOLUME = Path("/System/Volumes/Data")


def profile(spec: Spec, closed_ports: Iterable[int]) -> str:
    """Allow what `spec` lists. Seatbelt has no private loopback, so `closed_ports` are denied."""
    hidden = (*spec.hidden, _DATA_VOLUME)
    mounts = {mount.source.resolve(): mount.mode for mount in spec.mounts}
    rules = [_ALWAYS]
    # A folder's rules come before those of the folders in it, which so take precedence.
    for path in sorted({*(tool.resolve() for tool in spec.host_tools), *mounts}):
        if mounts.get(path) == "write":
            rules.append(f"(allow file-write* {_visible_part(path, hidden)})")
        elif path in hidden:
            continue
        rules.append(f"(allow file-read* file-map-executable {_visible_part(path, hidden)})")
        if path in mounts:
            rules += _socket_rules(path, hidden, can_listen=mounts[path] == "write")
    if spec.network or (spec.hosts and (spec.hosts.patterns or spec.hosts.any_public)):
        rules.append(_CERTIFICATES)
    if spec.network:
        rules.append(_WHOLE_NETWORK)
    else:
        rules.append(_LOOPBACK)
        for port in sorted(closed_ports):  # The last rule that matches decides.
            rules.append(f'(deny network-outbound (remote tcp "localhost:{port}"))')
    return "\n".join(rules) + "\n"


def _visible_part(path: Path, hidden: Sequence[Path]) -> str:
    inside = [f"(require-not {_subpath(each)})" for each in hidden if path in each.parents]
    return f"(require-all {_subpath(path)} {' '.join(inside)})" if inside else _subpath(path)


def _socket_rules(path: Path, hidden: Sequence[Path], *, can_listen: bool) -> Iterator[str]:
    yield f"(allow network-outbound (remote unix-socket {_subpath(path)}))"
    for each in hidden:
        if path in each.parents:
            yield f"(deny network-outbound (remote unix-socket {_subpath(each)}))"
    if can_listen:
        yield f"(allow network-bind network-inbound (local unix-socket {_subpath(path)}))"


def _subpath(path: Path) -> str:
    escaped = os.fspath(path).replace("\\", "\\\\").replace('"', '\\"')
    return f'(subpath "{escaped}")'
