"""Tests and reviews submissions, and lands those that pass."""
