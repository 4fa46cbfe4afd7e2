"""A directory of messages per member."""
