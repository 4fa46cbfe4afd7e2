"""Stores the messages that the members of a team send each other."""
