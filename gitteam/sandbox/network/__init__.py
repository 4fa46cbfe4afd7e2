"""Gives a sandbox its own loopback, and controls which host ports and sockets it can reach."""
