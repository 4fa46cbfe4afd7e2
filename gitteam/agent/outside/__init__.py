"""Agents that are other programs: Claude Code, and any that speaks ACP."""
