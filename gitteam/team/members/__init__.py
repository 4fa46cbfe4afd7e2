"""The lead and the teammates: their prompts, tools and turns."""
