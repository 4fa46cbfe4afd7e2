"""Candidates, CI, the train and landing."""
