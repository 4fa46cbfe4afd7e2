"""What goes into a system prompt: the project's instructions, skills and memory."""
