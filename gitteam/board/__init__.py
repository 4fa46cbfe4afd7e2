"""The task list, committed on its own branch."""
