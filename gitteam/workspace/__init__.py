"""Gives each task and CI run a worktree, a private home folder and a sandbox."""
