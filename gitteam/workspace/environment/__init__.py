"""Decides which tools, dependencies, variables and mounts a workspace's commands get."""
