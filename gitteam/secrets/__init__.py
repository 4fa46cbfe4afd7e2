"""Finds and hides credentials, so that they reach no commit, log or model."""

from gitteam.secrets.known import REDACTED, Secrets

__all__ = ["REDACTED", "Secrets"]
