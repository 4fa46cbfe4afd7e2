"""One module per command. Each defines `command`, or a Typer `app` for a group."""
