"""Reads tasks from the Markdown files that people and other tools keep them in."""
