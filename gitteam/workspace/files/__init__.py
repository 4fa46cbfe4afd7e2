"""The files of a workspace or a commit: reading, writing, searching and checking out."""
