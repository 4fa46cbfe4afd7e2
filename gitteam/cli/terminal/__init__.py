"""The prompt at which `gitteam run` takes decisions and mail while it runs."""
