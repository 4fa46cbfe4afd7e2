"""The terminal app. It reads files and writes orders; the run is another process."""
