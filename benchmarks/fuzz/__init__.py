"""A seeded mutation fuzzer for the parsers that gitteam has of its own."""
