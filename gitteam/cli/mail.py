"""The mailbox, as `send` and `inbox` open it."""

from gitteam.config import LEAD, USER, load_config
from gitteam.mailbox.mailbox import Mailbox
from gitteam.paths import TeamPaths


def mailbox_for(name: str, paths: TeamPaths) -> Mailbox:
    """Reads the config only for a name that needs it: that takes longer than sending does."""
    mailbox = Mailbox(paths, (LEAD, USER))
    if name in mailbox.members():
        return mailbox
    return Mailbox(paths, load_config(paths.repo.root).members)
