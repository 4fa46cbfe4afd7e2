"""What a person sees. Everything here is drawn from events and the board."""
