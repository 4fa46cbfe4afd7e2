"""Changes that conflict: they take turns, and code resolves what needs no judgement."""
