"""Guesses a project's set-up and CI commands from its tracked files. It runs none of them."""

LOCK_FILES = (
    *("uv.lock", "poetry.lock", "pdm.lock", "package-lock.json", "pnpm-lock.yaml", "yarn.lock"),
    *("bun.lock", "Cargo.lock", "go.sum"),
)
