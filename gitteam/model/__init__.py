"""Calls to a model: retries, pacing, prices and the budget."""
