"""Every change to a task, as a named operation. No other package writes a task."""
