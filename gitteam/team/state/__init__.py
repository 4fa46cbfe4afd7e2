"""What the parts of a run share: the board, the roster, mail and workspaces."""
