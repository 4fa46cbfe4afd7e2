"""What a person does to a team: steer, check, estimate, verify and clean."""
