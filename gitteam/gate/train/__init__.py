"""The merge train: changes that are tested at the same time and land in order."""
