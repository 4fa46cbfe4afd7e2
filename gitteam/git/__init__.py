"""All use of git on the host. No other package spells a git subcommand."""
