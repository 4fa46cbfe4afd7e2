"""Workspaces on a Ray cluster. Each is an actor that wraps a local workspace of its node."""
