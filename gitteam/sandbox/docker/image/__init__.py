"""Finds or builds the image of the Docker sandbox."""
