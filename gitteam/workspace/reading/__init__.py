"""Lists, reads and searches the files of a worktree or a commit."""
