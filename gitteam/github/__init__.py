"""Talks to GitHub: its pull requests, its issues and the Action."""
