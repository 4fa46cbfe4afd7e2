"""Tells a person who is away from the terminal that a run needs them, or has ended."""
