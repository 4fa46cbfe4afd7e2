"""With `sandbox = "docker"`, each workspace runs its commands in its own container."""
