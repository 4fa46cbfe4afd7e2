"""Calls to a model: retries, pacing, prices, the budget, and a provider for each vendor."""
