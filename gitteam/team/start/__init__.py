"""Starts a run: checks that it can, builds its parts, and records how it ends."""
