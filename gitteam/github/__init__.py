"""Pull requests, issues and the Action."""
