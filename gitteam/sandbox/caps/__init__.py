"""Caps the memory, processes and disk space of a sandbox, without needing a cgroup."""
