"""Role files: who an agent is and what it may use."""
