"""What a workspace's commands get: tools, dependencies, variables and mounts."""
