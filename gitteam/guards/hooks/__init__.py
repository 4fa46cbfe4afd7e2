"""Hooks are the user's commands that run on events, such as a tool call or a completed task."""
