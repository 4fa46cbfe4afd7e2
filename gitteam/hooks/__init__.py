"""Commands that run when something happens to a task or a tool."""
