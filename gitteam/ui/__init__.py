"""Shows a team to the user. Every view is drawn from the event log and the board."""
