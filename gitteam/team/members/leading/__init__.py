"""What only the lead has: what it starts with, and its tools for the goal and the team."""
