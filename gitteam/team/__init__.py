"""The lead, teammates, scheduling and steering."""
