"""Stores what has been allowed, and what waits for the person, in one file for each clone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from gitteam.errors import Damaged, Refused
from gitteam.paths import TeamPaths
from gitteam.records import read_record
from gitteam.storage import file_lock, write_json

HOST_PREFIX, SETUP_PREFIX = "host:", "setup:"
"""These start the names that `gitteam approve` takes. A task's id never has a colon."""
_VERSION = 1


class AccessRequest(NamedTuple):
    scope: str
    """This names the list in `Approved` that a yes adds `subject` to."""
    subject: str
    text: str


@dataclass
class Approved:
    hosts: list[str] = field(default_factory=list)
    """Every command may reach these."""
    setup_hosts: list[str] = field(default_factory=list)
    setups: list[str] = field(default_factory=list)
    """Each is a command's digest and a git tree, on whose files it may run with credentials.

    Or it is `image` and a commit, from which Docker may build.
    """
    users_commands: list[str] = field(default_factory=list)
    """These are the digests of set-up commands that were detected before any task had landed."""
    learned_from: list[str] = field(default_factory=list)
    """These are the digests of the set-up commands whose hosts are in `setup_hosts`."""
    proposed: list[str] = field(default_factory=list)
    """These of `setup_hosts` were learned since the person last approved a run."""
    requests: dict[str, AccessRequest] = field(default_factory=dict)
    rejected: dict[str, AccessRequest] = field(default_factory=dict)

    def add(self, scope: str, *subjects: str) -> None:
        known = getattr(self, scope)
        known += [each for each in dict.fromkeys(subjects) if each not in known]

    def is_rejected(self, entry: str) -> bool:
        """Rejecting a name rejects it with every port."""
        return any(HOST_PREFIX + each in self.rejected for each in (entry, entry.rsplit(":", 1)[0]))

    def without_rejected(self, *entries: str) -> list[str]:
        return [each for each in dict.fromkeys(entries) if not self.is_rejected(each)]


_SHAPE = {name: type(value) for name, value in asdict(Approved()).items()}


@dataclass(frozen=True)
class ApprovalsFile:
    """Its calls block."""

    path: Path

    @classmethod
    def of(cls, paths: TeamPaths) -> "ApprovalsFile":
        return cls(paths.shared / "approvals.json")

    def read(self) -> Approved:
        record = read_record(self.path, _VERSION, _SHAPE)
        if record is None:
            return Approved()
        values = {name: record[name] for name in _SHAPE}
        for name, value in values.items():
            if isinstance(value, dict) and all(map(_is_request, value.values())):
                values[name] = {key: AccessRequest(*each) for key, each in value.items()}
            elif not _is_texts(value):
                raise Damaged(f"{self.path} is damaged.")
        return Approved(**values)

    def write(self, approved: Approved) -> None:
        write_json(self.path, {"version": _VERSION, **asdict(approved)})

    @contextmanager
    def editing(self) -> Iterator[Approved]:
        with file_lock(self.path.with_suffix(".lock")):
            approved = self.read()
            before = asdict(approved)
            yield approved
            if asdict(approved) != before:
                self.write(approved)

    def drop_requests(self, unless_named_in: str) -> None:
        """Forget what earlier runs asked. What still matters will be asked again."""
        with self.editing() as approved:
            requests = approved.requests.items()
            approved.requests = {name: each for name, each in requests if name in unless_named_in}

    def decide_proposed(self, granted: bool) -> None:
        """Keep the hosts that the approval screen showed as new, or forget them."""
        with self.editing() as approved:
            proposed, approved.proposed = approved.proposed, []
            if proposed and not granted:
                approved.setup_hosts = [x for x in approved.setup_hosts if x not in proposed]
                approved.learned_from = []

    def decide(self, name: str, granted: bool) -> None:
        """Answer a request, or take back an earlier answer. Any host can be rejected."""
        with self.editing() as approved:
            request = approved.requests.pop(name, None) or approved.rejected.pop(name, None)
            if request and granted:
                approved.add(request.scope, request.subject)
            elif request:
                approved.rejected[name] = request
            elif not granted and name.startswith(HOST_PREFIX):
                approved.rejected[name] = AccessRequest(
                    "setup_hosts", name.removeprefix(HOST_PREFIX), ""
                )
            else:
                fix = "`gitteam status` shows what does. `hosts` in the config grants any host."
                raise Refused(f"`{name}` waits for no decision.", fix)


def is_request_name(name: str) -> bool:
    return name.startswith((HOST_PREFIX, SETUP_PREFIX))


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_request(value: list[str]) -> bool:
    return _is_texts(value) and len(value) == 3 and _SHAPE.get(value[0]) is list
