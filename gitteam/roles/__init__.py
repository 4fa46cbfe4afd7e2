"""Loads role files, which give an agent its prompt, model and tools."""
