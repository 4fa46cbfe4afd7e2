"""Ways of working that reuse the board, the mailbox and the loop."""
