"""Reads the files of task runners, to learn which commands a call such as `tox -e lint` runs."""
