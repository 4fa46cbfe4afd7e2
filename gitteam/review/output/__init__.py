"""A review as text, JSON, Markdown and SARIF."""
