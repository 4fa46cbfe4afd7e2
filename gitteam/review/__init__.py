"""Reviews a change. The gate, `gitteam review` and the GitHub Action all use this reviewer."""
