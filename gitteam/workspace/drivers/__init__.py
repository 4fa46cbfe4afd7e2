"""The program through which git runs a filter or merge driver with limited access."""
