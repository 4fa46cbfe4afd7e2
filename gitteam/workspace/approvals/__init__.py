"""Decides which hosts a workspace may reach, and which files set-up may run with credentials."""
