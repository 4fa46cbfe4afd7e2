"""Guards are the permission rules, hooks and other settings that restrict what an agent may do."""
