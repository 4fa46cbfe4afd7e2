"""Follows a run's pull requests to their merge."""
