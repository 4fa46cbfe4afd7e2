"""Sends a run's notifications in the background, so that none of them holds the run up."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from typer import Exit

from gitteam.api import Team
from gitteam.cli.notify import channels
from gitteam.cli.notify.occasions import Notification, Occasions
from gitteam.cli.output import warn
from gitteam.events import Event
from gitteam.secrets import Secrets
from gitteam.text import clipped, printable

_LONGEST_TEXT = 2000
_SECONDS_TO_KEEP_ORDER = 2


@contextmanager
def notifying(team: Team, command: str | None, occasions: Occasions) -> Iterator[None]:
    """Notify of the run in the block. Leaving it waits until every notification is delivered."""
    notifier = _Notifier(team, command, occasions)
    try:
        with team.events.listening(notifier.on_event):
            yield
    except Exit:  # The person has interrupted it.
        raise
    except Exception as error:
        notifier.on_error(error)
        raise
    finally:
        notifier.wait()


@dataclass
class _Notifier:
    team: Team
    command: str | None
    occasions: Occasions
    _threads: list[threading.Thread] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _told_of_end: bool = False
    _warned: bool = False

    def on_event(self, event: Event) -> None:
        with self._lock:  # Events come from several threads.
            if notification := self.occasions.notification_for(event):
                self._send(notification)

    def on_error(self, error: Exception) -> None:
        """A run that fails its preflight has no closing event."""
        if self._told_of_end:
            return
        # Unlike the text of an event, that of an error is not masked yet.
        secrets = Secrets.from_config(self.team.config, self.team.paths.repo.root)
        text = secrets.redact(f"The run could not start. {error}")
        self._send(Notification("ended", None, text))

    def wait(self) -> None:
        for thread in self._threads:
            thread.join()

    def _send(self, notification: Notification) -> None:
        self._told_of_end |= notification.kind == "ended"
        channels.ring_terminal()
        text = printable(clipped(notification.text.strip(), _LONGEST_TEXT))
        earlier = [thread for thread in self._threads if thread.is_alive()]
        arguments = (replace(notification, text=text), earlier[-1] if earlier else None)
        thread = threading.Thread(target=self._deliver, args=arguments)
        thread.start()
        self._threads = [*earlier, thread]

    def _deliver(self, notification: Notification, previous: threading.Thread | None) -> None:
        if previous:
            previous.join(_SECONDS_TO_KEEP_ORDER)
        problem = channels.run_command(self.command, notification) if self.command else ""
        if problem and not self._warned:
            self._warned = True
            # Once the run has ended, nothing shows its events.
            tell = warn if self._told_of_end else self.team.events.warn
            tell(f"The notify command {problem}.")
        title = f"gitteam: {printable(self.team.paths.repo.root.name)}"
        channels.show_on_desktop(title, notification.text)
