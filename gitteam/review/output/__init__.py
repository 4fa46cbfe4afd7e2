"""Formats a review as text, JSON, Markdown and SARIF."""
