"""Keeps each message as a file in its recipient's `new` folder, and in `read` once marked read."""

import json
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gitteam.errors import Damaged, GitteamError
from gitteam.events import EventLog, MailSent
from gitteam.mailbox.message import RUN, TO_ALL, Message
from gitteam.paths import TeamPaths
from gitteam.records import from_record, parse_record
from gitteam.secrets import Secrets
from gitteam.storage import private_dir, write_atomically
from gitteam.text import did_you_mean, one_line

VERSION = 1
MAX_TEXT = 256_000
MAX_FILE_BYTES = 4_000_000

_NAME = re.compile(r"\w[^/\x00-\x1f]{0,79}")


class Mailbox:
    """Sends and reads a team's mail. Many threads and processes can use it without a lock."""

    def __init__(
        self, paths: TeamPaths, members: Iterable[str] = (), events: EventLog | None = None
    ) -> None:
        self._root = paths.mail
        self._configured = tuple(members)
        self._events = events or EventLog(paths.events, redact=Secrets().redact)
        self._broken: dict[Path, str] = {}
        self._last_unread: dict[str, Message] = {}

    @property
    def problems(self) -> list[str]:
        """Describe the broken message files that were skipped."""
        return list(self._broken.values())

    @property
    def broken_files(self) -> list[Path]:
        return list(self._broken)

    def members(self) -> list[str]:
        names = dict.fromkeys([*self._configured, *_names_in(self._root)])
        return [name for name in names if name != RUN]

    def join(self, name: str) -> None:
        _check_name(name)
        private_dir(self._root / name / "new")

    def check_member(self, name: str) -> None:
        if name != RUN and name not in (members := self.members()):
            raise GitteamError(
                f"There is no member `{one_line(name)}`.",
                f"{did_you_mean(name, members)}The members are: {', '.join(members)}.",
            )

    def send(self, sender: str, recipient: str, text: str, **details: Any) -> Message:
        """Store a message for `recipient` and log it. `details` are further fields of Message."""
        self.check_member(recipient)
        _check_name(recipient)
        now = time.time_ns()
        message = Message(
            id=f"{now:016x}-{os.urandom(4).hex()}",
            time=now / 1e9,
            sender=sender,
            recipient=recipient,
            text=text.encode(errors="replace").decode(),
            **details,
        )
        write_atomically(self._root / recipient / "new" / f"{message.id}.json", _encode(message))
        self._events.emit(
            MailSent(
                member=sender,
                task_id=message.task_id,
                trace_id=message.trace_id,
                message_id=message.id,
                recipient=recipient,
                kind=message.kind,
                text=message.text,
                payload=message.payload,
            )
        )
        return message

    def send_to_all(self, sender: str, text: str) -> list[str]:
        """Send a copy to every other member, and return their names."""
        recipients = [name for name in self.members() if name != sender]
        trace_id = TO_ALL + os.urandom(8).hex()
        for recipient in recipients:
            self.send(sender, recipient, text, trace_id=trace_id)
        return recipients

    def restore(self, sent: MailSent, file: Path | None = None) -> None:
        """Write a message's file again from its event, by default as an unread one."""
        file = file or self._root / sent.recipient / "new" / f"{sent.message_id}.json"
        message = Message(
            id=sent.message_id,
            time=sent.time,
            sender=sent.member or "gitteam",
            recipient=sent.recipient,
            text=sent.text,
            kind=sent.kind,
            payload=sent.payload,
            task_id=sent.task_id,
            trace_id=sent.trace_id,
        )
        write_atomically(file, _encode(message))
        self._broken.pop(file, None)

    def has_file_of(self, sent: MailSent) -> bool:
        folder = self._root / sent.recipient
        return any((folder / part / f"{sent.message_id}.json").exists() for part in ("new", "read"))

    def unread(self, name: str) -> list[Message]:
        """Return the member's unread messages, oldest first."""
        return self._read(self._root / name / "new")

    def unread_of_all(self, but: str) -> list[Message]:
        """Return the unread messages of all members but one, oldest first.

        A run asks before every model call. A message's file never changes, so it is read once.
        """
        known, unread = self._last_unread, {}
        for member in self.members():
            if member != but:
                for file in _message_files(f"{self._root}/{member}/new"):
                    if message := known.get(file) or self._read_file(Path(file)):
                        unread[file] = message
        self._last_unread = unread
        return sorted(unread.values(), key=lambda message: message.time)

    def already_read(self, name: str) -> list[Message]:
        return self._read(self._root / name / "read")

    def messages(self, name: str) -> list[Message]:
        """Return all of the member's messages, oldest first."""
        # `new` is listed first, so that a message that moves to `read` meanwhile is not missed.
        found = self.unread(name) + self.already_read(name)
        by_id = {message.id: message for message in found}
        return [by_id[message_id] for message_id in sorted(by_id)]

    def mark_read(self, name: str, ids: Iterable[str]) -> None:
        """Move messages to `read`. Doing so twice is harmless, so a resumed run can repeat it."""
        for file in (f"{message_id}.json" for message_id in ids):
            with suppress(FileNotFoundError):
                read = private_dir(self._root / name / "read")
                (self._root / name / "new" / file).rename(read / file)

    def take_unread(self, name: str, since: float = 0) -> list[Message]:
        """Mark as read, and return, the unread messages that were sent from `since` on."""
        messages = [message for message in self.unread(name) if message.time >= since]
        self.mark_read(name, [message.id for message in messages])
        return messages

    def _read(self, folder: Path) -> list[Message]:
        messages = (self._read_file(Path(file)) for file in _message_files(folder))
        return [message for message in messages if message]

    def _read_file(self, path: Path) -> Message | None:
        try:
            return _decode(path)
        except FileNotFoundError:
            return None
        except GitteamError as error:
            self._broken[path] = f"The message {path} is broken: {error.problem} {error.fix}"
            return None


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise GitteamError(
            f"`{one_line(name)}` cannot name a member.",
            "Use up to 80 characters, starting with a letter or digit, and no `/`.",
        )


def _message_files(folder: Path | str) -> list[str]:
    return [f"{folder}/{name}" for name in _names_in(folder) if name.endswith(".json")]


def _names_in(folder: Path | str) -> list[str]:
    """List a folder, skipping dot files because they are still being written."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except FileNotFoundError:
        return []


def _encode(message: Message) -> bytes:
    fix = "Put the long text in a file and send its name."
    if len(message.text) > MAX_TEXT:
        size = f"{len(message.text):,} characters; the limit is {MAX_TEXT:,}"
        raise GitteamError(f"The message has {size}.", fix)
    text = json.dumps({"version": VERSION, **vars(message)}, indent=2, ensure_ascii=False)
    data = f"{text}\n".encode(errors="replace")
    if len(data) > MAX_FILE_BYTES:
        size = f"{len(data):,} bytes; the limit is {MAX_FILE_BYTES:,}"
        raise GitteamError(f"The message and its payload have {size}.", fix)
    return data


def _decode(path: Path) -> Message:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise GitteamError(f"It has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")
    record = parse_record(path.read_bytes(), VERSION, "It")
    if record:
        for key in ("dependencies", "acceptance_criteria"):
            if isinstance(record.get(key), list):
                record[key] = tuple(record[key])
        record["id"] = path.stem  # `mark_read` finds the file by this id.
    if message := from_record(Message, record):
        return message
    raise Damaged("It is damaged.")
