"""A sandbox's own loopback, and the host's ports and sockets that it may reach."""
