"""Worktrees and sandboxes."""
