"""Describes which hosts a sandbox may reach. The proxy in network/ enforces it."""
