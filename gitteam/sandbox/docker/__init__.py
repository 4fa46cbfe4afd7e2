"""`sandbox = "docker"`: one container for each workspace."""
