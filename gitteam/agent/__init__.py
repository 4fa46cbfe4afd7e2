"""Agents: the built-in loop with its prompts and tools, subagents, and outside agents."""
