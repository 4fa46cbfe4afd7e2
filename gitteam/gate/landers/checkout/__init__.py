"""Fast-forwards the checkout of a user wholly or not at all."""
