"""A run from start to end: preflight, wiring, the loop and its result."""
