"""Sandboxes run commands in isolation. They know nothing of workspaces or their set-up."""
