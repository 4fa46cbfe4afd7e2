"""The question that the lead has put to the person. The run's record holds it; mail answers it."""

from contextlib import suppress

from gitteam.config import LEAD, USER
from gitteam.errors import Damaged
from gitteam.mailbox.mailbox import Mailbox
from gitteam.paths import TeamPaths
from gitteam.team.state.run_info import last_run


def waiting_question(paths: TeamPaths, mailbox: Mailbox) -> str:
    """Return the question, or "" if there is none. Any mail of the person's to the lead answers."""
    with suppress(Damaged):
        run = last_run(paths)
        if run and run.question and not run.finished:
            answered = any(message.sender == USER for message in mailbox.unread(LEAD))
            return "" if answered else run.question
    return ""
