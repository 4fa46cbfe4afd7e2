"""The tools that roles hold, under Claude Code's names."""
