"""The kernel sandbox of macOS."""
