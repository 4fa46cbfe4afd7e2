"""Runs workspaces on a Ray cluster. Each is an actor that wraps a local workspace on its node."""
