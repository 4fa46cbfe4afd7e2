"""The terminal app. It reads the team's files and steers a run in another process."""
