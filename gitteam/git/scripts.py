"""Shell commands with which gitteam runs git inside a sandbox."""

# git gives this PATH to hooks, which may load its `git-sh-setup`.
AS_A_HOOK = 'PATH="$(git --exec-path 2>/dev/null || echo /bin):$PATH"'

_UNSTAGED = "git ls-files -z --modified --others --exclude-standard"

# A Docker image may have no git. Nothing is listed then.
LIST_UNSTAGED = f"{_UNSTAGED} >.git/unstaged || :"

RESTORE_FROM_INDEX = (
    "xargs -0 rm -rf -- && git ls-files -z --deleted | git checkout-index -u -z --stdin"
)
"""This makes each file that stdin names the same as in the index, or removes it."""
