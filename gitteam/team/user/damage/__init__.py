"""Finds and repairs damage to stored files and git objects, for `gitteam doctor`."""
