"""Shows where the money went."""
