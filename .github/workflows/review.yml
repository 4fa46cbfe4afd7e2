# gitteam reviews its own pull requests. It needs the repository secret ANTHROPIC_API_KEY.
name: gitteam

on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  issue_comment:
    types: [created]
  merge_group:

permissions:
  contents: read
  issues: read
  pull-requests: write
  statuses: write

jobs:
  report:
    # An edit matters only when it changes the base branch.
    if: >-
      github.event_name == 'merge_group' ||
      (github.event_name == 'pull_request' &&
      (github.event.action != 'edited' || github.event.changes.base)) ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/gitteam review'))
    runs-on: ubuntu-latest
    timeout-minutes: 45
    concurrency:
      group: gitteam-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}
      cancel-in-progress: ${{ github.event_name == 'pull_request' }}
    steps:
      - uses: actions/checkout@v5
        with:
          # The Action is run from this checkout, so it must not be the pull request's.
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - uses: ./
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
