"""Shares a board with other clones through a git remote."""
