"""The commands, grouped by topic. main.py lists which module defines which."""
