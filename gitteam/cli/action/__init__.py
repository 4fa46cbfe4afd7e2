"""What action.yml runs: a review, or a team for `/gitteam fix` and `/gitteam do`."""
