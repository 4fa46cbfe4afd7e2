"""The program through which git runs a filter or merge driver in a sandbox."""
