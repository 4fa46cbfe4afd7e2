"""Reads, writes, searches and checks out the files of a workspace or a commit."""
