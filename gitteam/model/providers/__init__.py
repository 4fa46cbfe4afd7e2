"""One provider for each vendor's API."""
