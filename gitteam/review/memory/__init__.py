"""Remembers the last review of a branch, so that the next one reads only what changed."""
