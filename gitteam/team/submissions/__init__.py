"""Sending work through the gate: a teammate's task, or a person's branch."""
