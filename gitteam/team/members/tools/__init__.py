"""The tools that only make sense in a team."""
