"""A run while it goes on: the loop, its jobs and its result."""
