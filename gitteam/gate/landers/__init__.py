"""The ways to move the target branch: locally, by a push, or through a pull request."""
