"""Runs commands and services in a workspace's sandbox, and keeps their output."""
