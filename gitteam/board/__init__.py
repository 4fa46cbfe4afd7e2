"""Stores a team's tasks and notes on a git branch of their own."""
