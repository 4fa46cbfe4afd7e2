"""The one reviewer behind the gate, the terminal and pull requests."""
